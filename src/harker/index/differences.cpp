#include "harker/index/differences.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// The inner third of the spots is used: at wide angles a shift of the detector bends the vectors.
constexpr size_t kMinInnerSpots = 700, kMaxInnerSpots = 2500, kNeighbours = 10;
// Vectors coincide if they share a voxel. Their median length is this many voxels, and the grid
// reaches twice as far.
constexpr int kVoxelsPerLength = 12, kSide = 4 * kVoxelsPerLength;
// Points closer than this fraction of their length are pieces of one split spot.
constexpr double kSplitSpot = 0.01;

}  // namespace

DifferenceVectors::DifferenceVectors(const Experiment& experiment, std::span<const Spot> spots,
                                     double window) {
  for (const Spot& spot : spots.first(
           std::min(spots.size(), std::clamp(spots.size() / 3, kMinInnerSpots, kMaxInnerSpots)))) {
    const Vec3 ray = experiment.detector.panels[spot.panel].ray(spot.centroid);
    points_.push_back(ray / experiment.beam.wavelength - experiment.beam.s0());
    angles_.push_back(experiment.scan.angle_at(spot.z));
  }
  const auto distance = [&](size_t i, size_t j) {
    return (points_[i] - points_[j]).length_squared() +
           0.5 * square(angles_[i] - angles_[j]) * points_[i].length_squared();
  };
  pairs_ = ordered_collect<std::pair<uint32_t, uint32_t>>(
      points_.size(), 64, [&](auto& found, size_t i) {
        std::vector<std::pair<double, uint32_t>> near;
        for (uint32_t j = 0; j < points_.size(); ++j) {
          const bool is_apart =
              (points_[i] - points_[j]).length() > kSplitSpot * points_[i].length();
          if (is_apart && std::abs(angles_[i] - angles_[j]) <= window) {
            near.emplace_back(distance(i, j), j);
          }
        }
        const auto nearest = std::span(near).first(std::min(near.size(), kNeighbours));
        std::ranges::partial_sort(near, near.begin() + std::ssize(nearest));
        for (const auto& [unused, j] : nearest) {
          found.push_back(std::minmax({static_cast<uint32_t>(i), j}));
        }
      });
  std::ranges::sort(pairs_);
  pairs_.erase(std::ranges::unique(pairs_).begin(), pairs_.end());
  std::vector<double> lengths(pairs_.size());
  std::ranges::transform(pairs_, lengths.begin(), [&](const auto& pair) {
    return std::sqrt(distance(pair.first, pair.second));
  });
  if (!lengths.empty()) median_length_ = median(std::move(lengths));
}

std::vector<Vec3> DifferenceVectors::from_pairs(const Goniometer& goniometer) const {
  std::vector<Vec3> in_mount(points_.size()), all;
  for (size_t i = 0; i < points_.size(); ++i) {
    in_mount[i] = goniometer.at(angles_[i]).transposed() * points_[i];
  }
  all.reserve(2 * pairs_.size());
  for (const auto& [i, j] : pairs_) {
    all.insert(all.end(), {in_mount[i] - in_mount[j], in_mount[j] - in_mount[i]});
  }
  return all;
}

std::vector<Vec3> DifferenceVectors::vectors(const Goniometer& goniometer) const {
  std::vector<Vec3> all = from_pairs(goniometer);
  std::ranges::stable_sort(all, {}, &Vec3::length_squared);
  return all;
}

double DifferenceVectors::recurrence(const Goniometer& goniometer) const {
  std::vector<uint32_t> counts(size_t{kSide} * kSide * kSide);
  double coincidences = 0, total = 1;
  for (const Vec3& vector : from_pairs(goniometer)) {
    const Vec3 at = vector * (kVoxelsPerLength / median_length_);
    if (!(at.length() < kSide / 2.0)) continue;
    const auto voxel = [](double x) { return static_cast<size_t>(x + kSide / 2.0); };
    coincidences += counts[voxel(at.x) + kSide * (voxel(at.y) + kSide * voxel(at.z))]++;
    ++total;
  }
  return 2 * coincidences / total;
}

}  // namespace harker
