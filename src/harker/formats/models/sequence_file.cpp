#include "harker/formats/models/sequence_file.h"

#include "harker/core/error.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {

std::string read_sequence(const std::filesystem::path& path) {
  std::string codes;
  for (LineReader lines(path); lines.next_with_text();) {
    const std::string line = lower_case(trimmed(lines.line()));
    // In PIR, a line of description follows the name.
    if (line.starts_with(">p1;")) lines.next();
    if (line.starts_with('>') || line.starts_with(';') || line.starts_with('#')) continue;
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
