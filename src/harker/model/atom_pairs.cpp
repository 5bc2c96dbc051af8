#include "harker/model/atom_pairs.h"

#include <algorithm>

#include "harker/neighbors/neighbors.h"

namespace harker {
namespace {

void append(std::vector<double>& numbers, const Vec3& v) {
  numbers.insert(numbers.end(), {v.x, v.y, v.z});
}

// Calls visit(point, neighbour) for the half list's rows of the first `count` points.
template <class Visit>
void each_pair(const std::vector<double>& positions, const std::optional<Mat3>& axes, size_t count,
               double cutoff, const Visit& visit) {
  if (count == 0) return;
  std::vector<double> cell;
  for (int i = 0; i < 3; ++i) append(cell, axes.value_or(Mat3()).column(i));
  const bool is_periodic = axes.has_value();
  NeighborSearch search;
  const NeighborRows rows =
      search.find(Frames<double>{positions, cell, 1, {is_periodic, is_periodic, is_periodic}},
                  PairOptions{.cutoff = cutoff, .half = true});
  for (uint32_t i = 0; i < count; ++i) {
    for (int64_t e = rows.starts[i]; e < rows.starts[i + 1]; ++e) visit(i, rows.entries[e]);
  }
}

}  // namespace

std::vector<ClosePair> close_pairs(std::span<const Vec3> points, double cutoff) {
  std::vector<double> positions;
  for (const Vec3& point : points) append(positions, point);
  std::vector<ClosePair> pairs;
  each_pair(positions, std::nullopt, points.size(), cutoff, [&](uint32_t i, const Neighbor& other) {
    pairs.push_back({i, static_cast<uint32_t>(other.index), other.distance});
  });
  return pairs;
}

std::vector<int> neighbor_counts(std::span<const Vec3> points, double cutoff) {
  std::vector<int> counts(points.size());
  std::vector<double> positions;
  for (const Vec3& point : points) append(positions, point);
  each_pair(positions, std::nullopt, points.size(), cutoff, [&](uint32_t i, const Neighbor& other) {
    ++counts[i];
    ++counts[other.index];
  });
  return counts;
}

std::vector<MatePair> mate_pairs(std::span<const Vec3> points, const UnitCell& crystal,
                                 double cutoff, bool includes_own) {
  std::vector<double> positions;
  for (const Operation& op : crystal.operations()) {
    for (const Vec3& point : points) append(positions, op * point);
  }
  std::vector<MatePair> pairs;
  const Mat3& axes = crystal.primitive_axes();
  each_pair(positions, axes, points.size(), cutoff, [&](uint32_t i, const Neighbor& other) {
    const size_t copy = other.index / points.size();
    const auto j = static_cast<uint32_t>(other.index % points.size());
    const Vec3 shift =
        axes * Vec3{1.0 * other.shift[0], 1.0 * other.shift[1], 1.0 * other.shift[2]};
    if (copy == 0 && shift.length_squared() == 0 && !includes_own) return;
    const Operation op{crystal.operations()[copy].rotation,
                       crystal.operations()[copy].translation + shift};
    pairs.push_back({{i, j, other.distance}, op});
    // The half list has a pair within the first copy only once.
    if (copy == 0) pairs.push_back({{j, i, other.distance}, op.inverse()});
  });
  std::ranges::stable_sort(pairs, {}, &MatePair::first);
  return pairs;
}

}  // namespace harker
