// Scalepack's merged output: two lines of numbers, the cell and group, and then 3I4 and 2F8 or 4F8.
#include <algorithm>

#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/reflections/reflection_columns.h"

namespace harker {
namespace {

void read_scalepack_header(LineReader& lines, ReflectionColumns& table) {
  for (int n = 0; n < 3; ++n) {
    if (!lines.next_with_text()) lines.require("the cell");
    if (n == 0 && split(lines.line()).size() > 1) lines.fail("this Scalepack file is not merged");
  }
  const auto words = split(lines.line());
  if (words.size() < 6) lines.fail("the third line needs the six numbers of the cell");
  const auto number = [&](size_t n) { return lines.number(words[n], "the cell"); };
  table.cell = Cell{number(0), number(1), number(2), number(3), number(4), number(5)};
  if (!table.cell->is_valid()) lines.fail("the cell " + table.cell->text() + " is singular");
  if (words.size() == 6) return;
  const std::string name(trimmed(lines.line().substr(words[6].data() - lines.line().data())));
  table.group = SpaceGroup::named(name, *table.cell);
  if (!table.group) lines.fail("the space group '" + name + "' is not known");
}

// Wide numbers touch, and then only the fixed columns separate them.
std::vector<std::string_view> scalepack_fields(std::string_view line) {
  std::vector<std::string_view> fields = split(line);
  const auto is_number = [](std::string_view field) { return parse_number(field).has_value(); };
  const size_t length = fields.back().data() + fields.back().size() - line.data();
  if (length == 28 || length == 44) {
    std::vector<std::string_view> fixed;
    for (size_t at = 0; at < length; at += at < 12 ? 4 : 8) {
      fixed.push_back(trimmed(line.substr(at, at < 12 ? 4 : 8)));
    }
    if (std::ranges::all_of(fixed, is_number) && fields.size() < fixed.size()) return fixed;
  }
  return fields;
}

}  // namespace

ReflectionColumns read_scalepack_columns(const std::filesystem::path& path) {
  LineReader lines(path);
  ReflectionColumns table{
      .columns = {{"I(+)", 'K'}, {"SIGI(+)", 'M'}, {"I(-)", 'K'}, {"SIGI(-)", 'M'}}};
  read_scalepack_header(lines, table);
  bool has_mates = false;
  while (lines.next_with_text()) {
    const auto fields = scalepack_fields(lines.line());
    if (fields.size() != 5 && fields.size() != 7) {
      lines.fail("a reflection needs h, k, l, and one or two intensities with sigmas");
    }
    const auto number = [&](size_t n) {
      return n < fields.size() ? lines.number(fields[n], "a reflection") : NAN;
    };
    table.hkl.push_back(checked_indices(path, {number(0), number(1), number(2)}));
    has_mates = has_mates || fields.size() == 7;
    for (size_t n = 0; n < 4; ++n) {
      // A sigma of -1 marks a mate that was not measured.
      table.columns[n].values.push_back(
          number(4 + n / 2 * 2) > 0 ? static_cast<float>(number(3 + n)) : NAN);
    }
  }
  if (!has_mates) {
    table.columns = {{"I", 'J', table.columns[0].values}, {"SIGI", 'Q', table.columns[1].values}};
  }
  return table;
}

}  // namespace harker
