#include "harker/integrate/confirm_rings.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/integrate/reference_spots.h"

namespace harker {
namespace {

constexpr size_t kRingFrames = 24;
// A spot is hidden out to so many rough widths, on the detector and along the scan.
constexpr double kHiddenWidths = 3;

// Marks the pixels of the spots that every lattice and domain has on one frame.
void hide_spots(const Experiment& experiment, int number, const RoughWidths& widths,
                PixelMask& mask) {
  Experiment own = experiment;
  own.keep_frames({number, number});
  const Experiment frame = own;
  const RockingCurve curve(widths.rocking);
  const PartialPredictor partials(frame, curve);
  const auto reach = static_cast<int>(kHiddenWidths * widths.pixels);
  for (int n = 0; n <= std::ssize(frame.other_lattices); ++n) {
    const Crystal& crystal = frame.lattice(n);
    for (const Domain& domain : crystal.domains.empty() ? std::vector{Domain()} : crystal.domains) {
      own.crystal = crystal.rotated(domain.rotation);
      for (const Prediction& p :
           predict_reflections(own, {.curve = curve, .cutoff = kHiddenWidths, .min_zeta = 0.1})) {
        const Panel& panel = frame.detector.panels[p.impact.panel];
        const Pixels at = partials.on_frame(p, number).position;
        const int x = static_cast<int>(at.x) + panel.frame_x,
                  y = static_cast<int>(at.y) + panel.frame_y;
        mask.exclude(Rectangle{x, y, x + 1, y + 1}.grown(reach));
      }
    }
  }
}

}  // namespace

PowderRings find_true_rings(const Sweep& sweep, const SweepFrames& frames, const PixelMask& mask,
                            const BackgroundSample& summed) {
  const Experiment& experiment = sweep.experiment;
  if (find_powder_rings(experiment, summed, mask).rings.empty()) return {};
  const RoughWidths widths = rough_widths(experiment, sweep.spots);
  const std::vector<size_t> sample = spread_indices(experiment.scan.frames.count(), kRingFrames);
  BackgroundSample clean = summed;
  std::ranges::fill(clean.values, 0);
  std::vector<uint32_t> seen(clean.values.size());
  std::mutex mutex;
  WorkspacePool<Frame> pool;
  parallel_for(sample.size(), [&](size_t i) {
    const int number = experiment.scan.frames.first + static_cast<int>(sample[i]);
    const auto frame = pool.borrow();
    if (!frames.read(number, *frame)) return;
    PixelMask free = mask;
    hide_spots(experiment, number, widths, free);
    const std::scoped_lock lock(mutex);
    const Panel& panel = experiment.detector.panels.front();
    const auto pedestal = static_cast<uint32_t>(std::max(panel.pedestal, 0.0));
    frame->visit([&]<class Pixel>(const Pixel* pixels) {
      for (size_t k = 0, at = 0; k < seen.size(); ++k, at += clean.stride) {
        if (!free.usable(at) || pixels[at] > trusted_limit<Pixel>(panel)) continue;
        clean.values[k] += pixels[at] - std::min<uint32_t>(pixels[at], pedestal);
        ++seen[k];
      }
    });
  });
  const auto all = static_cast<float>(std::max(std::ranges::max(seen), 1U));
  for (const uint32_t count : seen) clean.exposures.push_back(static_cast<float>(count) / all);
  return find_powder_rings(experiment, clean, mask);
}

}  // namespace harker
