#include "harker/integrate/integrate.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/integrate/joint_fit.h"
#include "harker/integrate/separate_fit.h"

namespace harker {
namespace {

// Two spots overlap if their centres are within this many standard deviations, at which each has
// over 1% of itself on the other's side. If fewer than this fraction do, leaving out their shared
// pixels loses nothing that matters.
constexpr double kOverlapSigmas = 5, kMinOverlappingFraction = 0.05;
constexpr size_t kFramesForOverlaps = 6;

double overlapping_fraction(const IntegrationInput& input,
                            std::span<const Reflection> reflections) {
  const FrameRange& range = input.experiment.scan.frames;
  const std::vector<size_t> sample = spread_indices(range.count(), kFramesForOverlaps);
  const auto near = ordered_collect<std::pair<size_t, const Prediction*>>(
      reflections.size(), 16384, [&](auto& found, size_t i) {
        const Prediction& p = reflections[i].predicted;
        for (size_t n = 0; n < sample.size(); ++n) {
          const double middle = range.first + static_cast<double>(sample[n]) - 0.5;
          if (std::abs(p.z - middle) < 0.5 + p.sigma_z) found.emplace_back(n, &p);
        }
      });
  const auto row_of = [](const auto& entry) {
    return 1e6 * static_cast<double>(entry.first) + entry.second->impact.pixels.y;
  };
  const auto sorted = sorted_by(near, row_of);
  const double overlapping = ordered_sum(sorted.size(), 512, 0.0, [&](double& sum, size_t i) {
    const Prediction& own = *sorted[i].second;
    const PeakRegion region = input.model.peak_region(own, {});
    const double reach = region.half_y * kOverlapSigmas / region.radius;
    const auto first = std::ranges::lower_bound(sorted, row_of(sorted[i]) - reach, {}, row_of);
    const auto end = std::ranges::upper_bound(sorted, row_of(sorted[i]) + reach, {}, row_of);
    sum += static_cast<double>(std::any_of(first, end, [&](const auto& entry) {
      const Impact& other = entry.second->impact;
      const double x = other.pixels.x - own.impact.pixels.x,
                   y = other.pixels.y - own.impact.pixels.y;
      const auto [ux, uy, vx, vy] = region.whitening;
      return entry.second != &own && other.panel == own.impact.panel &&
             square(ux * x + uy * y) + square(vx * x + vy * y) < square(kOverlapSigmas);
    }));
  });
  return overlapping / std::max(static_cast<double>(sorted.size()), 1.0);
}

// A first pass shows the frames' conditions. Only strong ones need a second.
FrameConditions integrate_separately(const IntegrationInput& input,
                                     std::span<Reflection> reflections, const Progress& progress) {
  const auto& [experiment, model, frames, mask, options] = input;
  auto tiles = BackgroundTiles::for_shoeboxes(mask.width(), mask.height(), experiment.scan.frames);
  fit_separately(input, {}, reflections, &tiles, progress);
  FrameConditions conditions = assess_frames(experiment, frames, mask, tiles, BackgroundFit(tiles));
  if (conditions.upset_profiles()) {
    for (Reflection& r : reflections) r = {r.predicted};
    fit_separately(input, conditions, reflections, nullptr, {});
    return conditions;
  }
  std::vector<uint8_t> is_read(experiment.scan.frames.count());
  for (int i = 0; i < std::ssize(is_read); ++i) {
    is_read[i] = frames.is_lost(conditions.first_frame + i) ? 0 : 1;
  }
  parallel_each(reflections.size(), 4096, [&](size_t i) {
    const Prediction& p = reflections[i].predicted;
    const double per_frame = 1.0 / p.sigma_z;
    double total = 1e-12, sum = total;
    for (int number = p.frames.first; number <= p.frames.last; ++number) {
      const double part =
          is_read[number - conditions.first_frame] *
          input.model.curve.slice((number - 1 - p.z) * per_frame, (number - p.z) * per_frame)
              .partiality;
      total += part;
      sum += part * conditions.flux_on(number);
    }
    reflections[i].flux = static_cast<float>(sum / total);
  });
  return conditions;
}

// A slip may carry a reflection across the Ewald sphere, or back, so that it is cut, missed or
// recorded twice. One is sound only if both orientations put all of it on the same side.
void fail_at_slips(const Experiment& experiment, std::span<Reflection> reflections) {
  const SpotResponses responses(experiment);
  for (const Slip& slip : experiment.slips) {
    parallel_each(reflections.size(), 4096, [&](size_t i) {
      const Prediction& p = reflections[i].predicted;
      const double own = p.z - (slip.frame - 0.5);
      const double shift = responses.of(p.impact.panel, p.s1, p.z).z.dot(slip.rotation);
      const double other = own + (own < 0 ? shift : -shift);
      if (own * other > 0 && std::min(std::abs(own), std::abs(other)) > 2 * p.sigma_z + 0.5) return;
      reflections[i].failure = Failure::at_slip;
      reflections[i].summed = reflections[i].profile_fitted = {};
    });
  }
}

}  // namespace

IntegratedFrames integrate(const Experiment& experiment, const ProfileModel& model,
                           const SweepFrames& frames, const PixelMask& mask,
                           const IntegrateOptions& options, const Progress& progress) {
  const IntegrationInput input{experiment, model, frames, mask, options};
  IntegratedFrames result;
  for (int n = 0; n <= std::ssize(experiment.other_lattices); ++n) {
    result.lattices.push_back(predict_with_profiles(input, experiment.lattice(n)));
  }
  result.is_joint = result.lattices.size() > 1 || !experiment.indexed_crystal().domains.empty() ||
                    overlapping_fraction(input, result.lattices[0]) > kMinOverlappingFraction;
  if (result.is_joint) {
    fit_jointly(input, result, progress);
  } else {
    result.conditions = integrate_separately(input, result.lattices[0], progress);
  }
  fail_at_slips(experiment, result.composites);
  for (std::vector<Reflection>& reflections : result.lattices) {
    fail_at_slips(experiment, reflections);
  }
  return result;
}

}  // namespace harker
