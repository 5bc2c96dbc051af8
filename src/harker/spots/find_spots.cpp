#include "harker/spots/find_spots.h"

#include "harker/core/parallel.h"
#include "harker/spots/spot_joiner.h"

namespace harker {

std::vector<Spot> find_spots(const Experiment& experiment, const SweepFrames& frames,
                             const PixelMask& mask, const SpotOptions& options,
                             const Progress& progress) {
  const std::vector<Panel>& panels = experiment.detector.panels;
  const FrameRange& range = experiment.scan.frames;
  std::vector<SpotJoiner> joiners;
  joiners.reserve(panels.size());
  for (int i = 0; i < std::ssize(panels); ++i) {
    joiners.emplace_back(i, options.least_pixels, options.most_pixels);
  }

  // One empty frame past the last ends the spots that are still growing.
  std::vector<std::vector<Patches>> waiting(range.count() + 1);
  WorkspacePool<Frame> pool;
  const auto threshold = [&](size_t i) {
    waiting[i].resize(panels.size());
    const int number = range.first + static_cast<int>(i);
    const auto frame = pool.borrow();
    if (number > range.last || !frames.read(number, *frame)) return;
    for (size_t p = 0; p < panels.size(); ++p) {
      const ThresholdRule rule{static_cast<float>(options.sigma_strong),
                               static_cast<float>(options.sigma_background),
                               static_cast<float>(panels[p].gain)};
      waiting[i][p] = Patches(find_strong_pixels(*frame, mask, panels[p], rule));
    }
  };
  std::vector<Spot> spots;
  const auto join = [&](size_t i) {
    for (size_t p = 0; p < panels.size(); ++p) {
      joiners[p].add_frame(range.first - 1 + static_cast<int>(i), std::move(waiting[i][p]), spots);
    }
    waiting[i] = std::vector<Patches>();
    if (progress) progress(static_cast<double>(i) / range.count());
  };
  parallel_stream(waiting.size(), {}, threshold, join);

  if (options.d_min || options.d_max) {
    std::erase_if(spots, [&](const Spot& spot) {
      const double d = 1 / experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z).length();
      return d < options.d_min.value_or(d) || d > options.d_max.value_or(d);
    });
  }
  return spots;
}

}  // namespace harker
