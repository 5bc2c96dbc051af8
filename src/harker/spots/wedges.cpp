#include "harker/spots/wedges.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// A wedge is wide enough to hold whole spots, and the next is near enough to follow the crystal.
constexpr double kWedgeAngle = radians(2), kWidestSpacing = radians(15);
constexpr int kMinWedgeFrames = 6, kMinWedges = 7;
// Wedges that take a larger fraction of the frames save too little.
constexpr double kMaxFrameFraction = 0.3;
// Indexing, refinement and profiles need this many spots in all, and this many in each wedge.
constexpr size_t kMinSpotsInAll = 3000, kMinSpotsInWedge = 100;
// A reflection with this I/sigma and this partiality has a centroid to trust.
constexpr double kStrong = 8, kMinPartiality = 0.9;
// A stretch of frames as long as a wedge needs this many such reflections for a median.
constexpr size_t kMinInStretch = 30;
// No stretch's median residual may be over kMaxRatio times the wedges' plus the floor.
constexpr double kMaxRatio = 1.5, kResidualFloor = 0.1;

// The distances of strong reflections from their predictions: on the detector in pixels, and along
// the scan in frames times |zeta|.
struct CentroidResiduals {
  std::vector<double> across, along;
};

double wedge_length(const Scan& scan) {
  return std::clamp<double>(std::round(kWedgeAngle / scan.width), kMinWedgeFrames, 1e6);
}

}  // namespace

FrameRange arriving_wedge(const Scan& scan, int index) {
  // The opening is 2.5 wedges wide, which is 5 degrees; but with 1-degree frames, within 12.
  const auto length = static_cast<int>(wedge_length(scan));
  const int opening = length > kMinWedgeFrames ? 5 * length / 2 : 2 * length;
  const int spacing = std::max(
      static_cast<int>(std::min(std::round(kWidestSpacing / scan.width), 1e7)), 4 * length);
  const int before = scan.frames.first - 1;
  if (index == 0) return {before + 1, before + opening};
  return {before + index * spacing - length + 1, before + index * spacing};
}

std::vector<FrameRange> plan_wedges(const Scan& scan) {
  if (!(scan.width > 0) || !scan.excluded.empty()) return {};
  const double total = scan.frames.count();
  const double length = wedge_length(scan);
  const double count =
      std::max(std::ceil(scan.span() / kWidestSpacing - 1e-6) + 1, 1.0 * kMinWedges);
  if (count * length > kMaxFrameFraction * total) return {};
  std::vector<FrameRange> wedges(static_cast<size_t>(count));
  for (int n = 0; n < std::ssize(wedges); ++n) {
    const int first =
        scan.frames.first + static_cast<int>(std::lround(n * (total - length) / (count - 1)));
    wedges[n] = {first, first + static_cast<int>(length) - 1};
  }
  return wedges;
}

bool keep_whole_spots(Sweep& sweep) {
  const size_t found = sweep.spots.size();
  std::vector<double> counts(sweep.wedges.size());
  std::erase_if(sweep.spots, [&](const Spot& spot) {
    const auto wedge = std::ranges::lower_bound(sweep.wedges, spot.box.z1, {}, &FrameRange::last);
    const bool is_whole = spot.box.z0 >= wedge->first && spot.box.z1 < wedge->last;
    if (is_whole) ++counts[wedge - sweep.wedges.begin()];
    return !is_whole;
  });
  // If over half of the spots are cut, only the narrow ones are left, and they are not typical.
  return sweep.spots.size() >= std::max(kMinSpotsInAll, found / 2) &&
         std::ranges::min(counts) >= std::max(1.0 * kMinSpotsInWedge, median(counts) / 4);
}

bool model_holds_between_wedges(const Sweep& sweep) {
  const Scan& scan = sweep.experiment.scan;
  const int length = sweep.wedges.front().count();
  const auto strong = ordered_collect<const Reflection*>(
      sweep.reflections.size(), 8192, [&](auto& found, size_t i) {
        const Reflection& r = sweep.reflections[i];
        if (r.is_stronger_than(kStrong) && r.partiality > kMinPartiality &&
            scan.frames.contains(r.frame())) {
          found.push_back(&r);
        }
      });
  CentroidResiduals within;
  std::vector<CentroidResiduals> stretches(scan.frames.count() / length + 1);
  for (const Reflection* r : strong) {
    const auto add_to = [&](CentroidResiduals& residuals) {
      residuals.across.push_back(std::sqrt(square(r->offset[0]) + square(r->offset[1])));
      residuals.along.push_back(std::abs(r->offset[2] * r->predicted.zeta));
    };
    add_to(stretches[(r->frame() - scan.frames.first) / length]);
    if (std::ranges::lower_bound(sweep.wedges, r->frame(), {}, &FrameRange::last)
            ->contains(r->frame())) {
      add_to(within);
    }
  }
  if (within.across.size() < kMinInStretch) return false;
  const double max_across = kMaxRatio * median(within.across) + kResidualFloor;
  const double max_along = kMaxRatio * median(within.along) + kResidualFloor;
  return std::ranges::all_of(stretches, [&](const CentroidResiduals& residuals) {
    return residuals.across.size() < kMinInStretch ||
           (median(residuals.across) < max_across && median(residuals.along) < max_along);
  });
}

}  // namespace harker
