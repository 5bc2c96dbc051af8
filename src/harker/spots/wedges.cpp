#include "harker/spots/wedges.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr double kWedgeAngle = radians(2), kWidestSpacing = radians(15);
constexpr int kLeastFrames = 6, kLeastWedges = 7;
constexpr double kLargestShare = 0.3;
constexpr size_t kLeastSpots = 3000, kLeastInWedge = 100;
// A reflection that is this far above its noise has a centroid to trust.
constexpr double kStrong = 8;
constexpr size_t kLeastInStretch = 30;

// How far strong reflections lie from their predictions: in pixels, and in frames at right angles
// to the axis.
struct Misses {
  std::vector<double> across, along;
};

}  // namespace

std::vector<FrameRange> plan_wedges(const Scan& scan) {
  if (!(scan.width > 0) || !scan.excluded.empty()) return {};
  const double total = scan.frames.count();
  const double length = std::max(std::round(kWedgeAngle / scan.width), 1.0 * kLeastFrames);
  const double count =
      std::max(std::ceil(scan.span() / kWidestSpacing - 1e-6) + 1, 1.0 * kLeastWedges);
  if (count * length > kLargestShare * total) return {};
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
  // Where most are cut, the rest are the narrow ones only.
  return sweep.spots.size() >= std::max(kLeastSpots, found / 2) &&
         std::ranges::min(counts) >= std::max(1.0 * kLeastInWedge, median(counts) / 4);
}

bool model_holds_between_wedges(const Sweep& sweep) {
  const Scan& scan = sweep.experiment.scan;
  const int length = sweep.wedges.front().count();
  const auto strong = ordered_collect<const Reflection*>(
      sweep.reflections.size(), 8192, [&](auto& found, size_t i) {
        const Reflection& r = sweep.reflections[i];
        if (r.is_stronger_than(kStrong) && r.partiality > 0.9 && scan.frames.contains(r.frame())) {
          found.push_back(&r);
        }
      });
  Misses within;
  std::vector<Misses> stretches(scan.frames.count() / length + 1);
  for (const Reflection* r : strong) {
    const auto add_to = [&](Misses& misses) {
      misses.across.push_back(std::sqrt(square(r->offset[0]) + square(r->offset[1])));
      misses.along.push_back(std::abs(r->offset[2] * r->predicted.zeta));
    };
    add_to(stretches[(r->frame() - scan.frames.first) / length]);
    if (std::ranges::lower_bound(sweep.wedges, r->frame(), {}, &FrameRange::last)
            ->contains(r->frame())) {
      add_to(within);
    }
  }
  if (within.across.size() < kLeastInStretch) return false;
  const double most_across = 1.5 * median(within.across) + 0.1;
  const double most_along = 1.5 * median(within.along) + 0.1;
  return std::ranges::all_of(stretches, [&](const Misses& misses) {
    return misses.across.size() < kLeastInStretch ||
           (median(misses.across) < most_across && median(misses.along) < most_along);
  });
}

}  // namespace harker
