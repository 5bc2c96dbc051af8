#include "harker/formats/models/pdb_text.h"

#include <algorithm>
#include <cctype>

#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

void check_numbers(const LineReader& lines, std::string& line) {
  if (line.size() < 54) lines.fail("an atom needs its coordinates in columns 31 to 54");
  if (line.size() < 66 && line.size() != 54 && line.size() != 60 && lines.may_end_in_cut_number()) {
    lines.fail("the file is cut short");
  }
  line.resize(80, ' ');
  const auto field = [&](size_t first, size_t length) {
    return trimmed(std::string_view(line).substr(first, length));
  };
  for (const size_t first : {30, 38, 46}) lines.number(field(first, 8), "a coordinate");
  if (field(54, 6).empty()) line.replace(54, 6, "  1.00");
  if (field(60, 6).empty()) line.replace(60, 6, " 20.00");
  lines.number(field(54, 6), "the occupancy");
  lines.number(field(60, 6), "the B factor");
}

// Old files end each line with an identifier and a number, where the element and charge now stand.
void blank_identifier(std::string& line) {
  const bool has_element =
      (line[76] == ' ' || is_letter(line[76])) && (line[77] == ' ' || is_letter(line[77]));
  const bool has_charge = is_digit(line[78]) && (line[79] == '+' || line[79] == '-');
  if (!has_element) line.replace(76, 2, "  ");
  if (!has_charge) line.replace(78, 2, "  ");
}

}  // namespace

std::string regular_pdb_text(const std::filesystem::path& path) {
  LineReader lines(path);
  std::string text;
  while (lines.next()) {
    std::string line(lines.line());
    line.erase(line.find_last_not_of(" \t\r") + 1);
    const std::string record = lower_case(trimmed(line).substr(0, 6));
    const auto is = [&](const char* start) { return record.starts_with(start); };
    if (is("atom") || is("hetatm")) {
      check_numbers(lines, line);
      blank_identifier(line);
    } else if (is("cryst1")) {
      line.resize(80, ' ');
      for (const auto& [first, length] :
           {std::pair{6, 9}, {15, 9}, {24, 9}, {33, 7}, {40, 7}, {47, 7}}) {
        lines.number(trimmed(std::string_view(line).substr(first, length)), "the cell");
      }
    } else if (!std::ranges::any_of(std::array{"anisou", "scale", "mtrix", "model", "end", "ter"},
                                    is)) {
      line.clear();
    }
    text.append(line).push_back('\n');
  }
  return text;
}

}  // namespace harker
