#include "harker/integrate/unsplit_references.h"

#include "harker/core/parallel.h"
#include "harker/integrate/background.h"

namespace harker {
namespace {

// A pixel with less of the reflection than this is background.
constexpr float kNegligibleFraction = 1e-4F;

// A peak with wider tails than a Gaussian's, so that a pixel far from all domains goes to the
// nearer one gradually. It is (1 + r^2 / 16)^-8, normalised.
void add_soft_peak(const PeakRegion& region, double partiality, const Rectangle& area,
                   float* sums) {
  const auto [ux, uy, vx, vy] = region.whitening;
  const auto height = static_cast<float>(partiality * std::abs(ux * vy - uy * vx) * 7 / (16 * kPi));
  for (int y = area.y0; y < area.y1; ++y, sums += area.width()) {
    const auto dy = static_cast<float>(y + 0.5 - region.centre.y);
    const auto left = static_cast<float>(area.x0 + 0.5 - region.centre.x);
    for (int i = 0; i < area.width(); ++i) {
      const float dx = left + static_cast<float>(i);
      const float radius_squared = square(ux * dx + uy * dy) + square(vx * dx + vy * dy);
      sums[i] += height * square(square(square(1 / (1 + radius_squared / 16))));
    }
  }
}

void unsplit(const Experiment& experiment, const ProfileModel& model,
             const PartialPredictor& partials, ReferenceSpot& reference) {
  const Prediction p = model.with_width(reference.predicted, experiment);
  const SpotResponse response = model.mosaic.responses.of(p.impact.panel, p.s1, p.z);
  const PeakRegion region = model.peak_region(p, {});
  const Pixels drift = model.mosaic.extra_drift(p);
  std::vector<std::vector<float>> own_parts;
  std::vector<float> background;
  for (ReferenceSlice& slice : reference.slices) {
    if (slice.whole_counts.empty()) slice.whole_counts = slice.counts;
    std::vector<float> all(slice.counts.size()), own;
    for (const auto& [turn, fraction] : experiment.indexed_crystal().domains) {
      Prediction moved = p;
      moved.z += response.z.dot(turn);
      const Partial partial = drifted(partials.on_frame(moved, slice.frame), moved, drift);
      add_soft_peak(
          region.moved(partial.position).moved({response.x.dot(turn), response.y.dot(turn)}),
          fraction * (partial.partiality + 1e-3), slice.area, all.data());
      if (own.empty()) own = all;
    }
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i] < kNegligibleFraction && !std::isnan(slice.whole_counts[i])) {
        background.push_back(slice.whole_counts[i]);
      }
      own[i] /= all[i] + 1e-30F;
    }
    own_parts.push_back(std::move(own));
  }
  const auto level = static_cast<float>(robust_background(background).mean());
  for (size_t k = 0; k < own_parts.size(); ++k) {
    ReferenceSlice& slice = reference.slices[k];
    for (size_t i = 0; i < slice.counts.size(); ++i) {
      slice.counts[i] = level + (slice.whole_counts[i] - level) * own_parts[k][i];
    }
  }
}

}  // namespace

void unsplit_references(const Experiment& experiment, const ProfileModel& model,
                        std::vector<ReferenceSpot>& references) {
  const PartialPredictor partials(experiment, model.curve);
  parallel_each(references.size(), 32,
                [&](size_t i) { unsplit(experiment, model, partials, references[i]); });
}

}  // namespace harker
