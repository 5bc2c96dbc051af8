#include "harker/formats/models/sequence_file.h"

#include <algorithm>

#include "harker/core/error.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

// Its letters are one-letter codes too, and would make a sequence of three times the length.
bool has_three_letter_codes(std::string_view line) {
  constexpr std::string_view kNames =
      "ala arg asn asp cys gln glu gly his ile leu lys met mse phe pro ser thr trp tyr val";
  return std::ranges::count_if(split(line, " \t-"), [&](std::string_view word) {
           return word.size() == 3 && kNames.find(word) != std::string_view::npos;
         }) >= 3;
}

}  // namespace

std::string read_sequence(const std::filesystem::path& path) {
  std::string codes;
  for (LineReader lines(path); lines.next_with_text();) {
    const std::string line = lower_case(trimmed(lines.line()));
    // In PIR, a line of description follows the name.
    if (line.starts_with(">p1;")) lines.next();
    if (line.starts_with('>') || line.starts_with(';') || line.starts_with('#')) continue;
    if (has_three_letter_codes(line)) {
      lines.fail("give one-letter codes, not those of three letters");
    }
    for (const char c : line) {
      if (c >= 'a' && c <= 'z') {
        codes += c;
      } else if (std::string_view("0123456789*- \t").find(c) == std::string_view::npos) {
        lines.fail("a sequence has only one-letter codes, and names that begin with '>'");
      }
    }
  }
  if (codes.empty()) throw InputError(path, "it has no sequence");
  return codes;
}

}  // namespace harker
