// GROMACS's coordinate files, which are in nanometres.
#include <fmt/core.h>

#include "harker/formats/bytes/text.h"
#include "harker/formats/trajectories/atom_file.h"

namespace harker {
namespace {

constexpr double kAngstromsPerNm = 10;
constexpr size_t kFirstCoordinate = 20;

// The title may be blank, and so may the lines that end the file.
bool find_count_line(LineReader& lines) {
  if (!lines.next()) return false;
  if (!trimmed(lines.line()).empty()) {
    lines.require("the number of atoms");
    return true;
  }
  if (!lines.next_with_text()) return false;
  if (!parse_number(trimmed(lines.line()))) lines.require("the number of atoms");
  return true;
}

void read_gro_atom(const LineReader& lines, AtomFrame& frame) {
  // The fields may be of any one width, which their decimal points show.
  const std::string_view line = lines.line();
  const size_t point = line.find('.', kFirstCoordinate);
  const size_t next = point == std::string_view::npos ? point : line.find('.', point + 1);
  const size_t width = next - point;
  if (next == std::string_view::npos || line.size() < kFirstCoordinate + 3 * width) {
    lines.fail("an atom needs three coordinates, in fields of one width from column 21");
  }
  const auto along = [&](int axis) {
    return kAngstromsPerNm *
           lines.number(line.substr(kFirstCoordinate + axis * width, width), "a coordinate");
  };
  frame.add(trimmed(line.substr(10, 5)), {along(0), along(1), along(2)});
}

}  // namespace

bool read_gro_frame(LineReader& lines, AtomFrame& frame) {
  if (!find_count_line(lines)) return false;
  const size_t count = lines.count(lines.line(), "the number of atoms");
  for (size_t atom = 0; atom < count; ++atom) {
    if (!lines.next_with_text()) lines.require(fmt::format("atom {} of {}", atom + 1, count));
    read_gro_atom(lines, frame);
  }
  if (!lines.next_with_text()) lines.require("the box");
  const auto words = split(lines.line());
  if (words.size() != 3 && words.size() != 9) lines.fail("the box needs 3 or 9 numbers");
  // The box line is v1(x) v2(y) v3(z) v1(y) v1(z) v2(x) v2(z) v3(x) v3(y).
  constexpr std::array kCellElements{0, 4, 8, 1, 2, 3, 5, 6, 7};
  for (size_t n = 0; n < words.size(); ++n) {
    frame.cell[kCellElements[n]] = kAngstromsPerNm * lines.number(words[n], "a number of the box");
  }
  for (int axis = 0; axis < 3; ++axis) frame.periodic[axis] = frame.cell[4 * axis] != 0;
  return true;
}

}  // namespace harker
