#include "harker/formats/reflections/vector_list.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

// In 1/A, so d = 0.1 A. A longer vector must be in other units.
constexpr double kLongestVector = 10;
constexpr size_t kMaxListedVectors = 1'000'000;

// Returns the vectors of the next line that has any, and none at the end of the file.
std::vector<Vec3> next_vectors(LineReader& lines, size_t count, const char* what) {
  while (lines.next()) {
    const auto words = split(lines.line().substr(0, lines.line().find('#')), " \t,");
    if (words.empty()) continue;
    if (words.size() != 3 * count) {
      lines.fail(fmt::format("{} needs {} numbers, and has {}", what, 3 * count, words.size()));
    }
    std::vector<Vec3> vectors;
    for (size_t i = 0; i < words.size(); i += 3) {
      const auto number = [&](size_t n) { return lines.number(words[i + n], "a component"); };
      vectors.push_back({number(0), number(1), number(2)});
    }
    return vectors;
  }
  return {};
}

}  // namespace

VectorList read_vector_list(const std::filesystem::path& path) {
  LineReader lines(path);
  const std::vector<Vec3> edges = next_vectors(lines, 3, "the cell");
  if (edges.empty()) throw InputError(path, "it has no cell and no vectors");
  VectorList list{Cell::of(RealBasis{{edges[0], edges[1], edges[2]}})};
  const Cell& cell = list.cell;
  if (!cell.is_valid() || std::max({cell.a, cell.b, cell.c}) > kLongestCellEdge ||
      cell.volume() < 1) {
    lines.fail("these are not a cell's three edges, in angstroms");
  }
  for (std::vector<Vec3> one; !(one = next_vectors(lines, 1, "a reciprocal vector")).empty();) {
    if (one[0].length() > kLongestVector) lines.fail("this vector is too long to be in 1/A");
    if (list.points.size() == kMaxListedVectors) {
      lines.fail("there are more than a million vectors");
    }
    list.points.push_back(one[0]);
  }
  return list;
}

}  // namespace harker
