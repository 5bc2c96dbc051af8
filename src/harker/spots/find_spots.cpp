#include "harker/spots/find_spots.h"

#include "harker/core/parallel.h"
#include "harker/device/accelerator.h"
#include "harker/spots/device_threshold.h"
#include "harker/spots/sharp_spots.h"
#include "harker/spots/spot_joiner.h"

namespace harker {
namespace {

// This many frames in a batch let one thread keep two in flight most of the time.
constexpr int kDeviceBatch = 4;

// Finds each frame's patches of strong pixels, on the device if there is one and else on the CPU.
class PatchFinder {
 public:
  PatchFinder(const Experiment& experiment, const SweepFrames& frames, const PixelMask& mask,
              const SpotOptions& options)
      : panels_(experiment.detector.panels),
        range_(experiment.scan.frames),
        frames_(frames),
        mask_(mask),
        rule_{static_cast<float>(options.sigma_strong),
              static_cast<float>(options.sigma_background), 1},
        accelerator_(options.accelerator),
        patches_(range_.count()) {
    attempt(accelerator_, "spots", [&](const Device& device) {
      on_device_ = std::make_unique<DeviceThreshold>(device, experiment.detector, mask, rule_);
      return true;
    });
    const int size = on_device_ ? kDeviceBatch : 1;
    for (const FrameRange& wedge :
         options.wedges.empty() ? std::span(&std::as_const(range_), 1) : options.wedges) {
      for (int first = wedge.first; first <= wedge.last; first += size) {
        batches_.push_back({first, std::min(first + size - 1, wedge.last)});
      }
    }
  }

  size_t batch_count() const { return batches_.size(); }
  size_t max_open_batches() const { return on_device_ ? on_device_->max_calls() : SIZE_MAX; }
  FrameRange batch(size_t i) const { return batches_[i]; }
  bool ends_wedge(size_t i) const {
    return i + 1 == batches_.size() || batches_[i + 1].first != batches_[i].last + 1;
  }

  void find(const FrameRange& numbers) {
    const auto keep = [&](int number, std::vector<std::vector<StrongPixel>> strong) {
      for (auto& pixels : strong) patches_[number - range_.first].emplace_back(std::move(pixels));
    };
    attempt(accelerator_, "spots",
            [&](const Device&) { return on_device_ && on_device_->run(frames_, numbers, keep); });
    for (int number = numbers.first; number <= numbers.last; ++number) {
      if (patches_[number - range_.first].empty()) keep(number, on_cpu(number));
    }
  }
  /// Hands over a frame's patches, by panel.
  std::vector<Patches> take(int number) { return std::move(patches_[number - range_.first]); }

 private:
  std::vector<std::vector<StrongPixel>> on_cpu(int number) {
    std::vector<std::vector<StrongPixel>> strong(panels_.size());
    const auto band = pool_.borrow();
    // A band never moves up, so several panels need the whole frame.
    const int depth = panels_.size() == 1 ? kThresholdDepth : mask_.height();
    const bool is_read = frames_.walk(number, *band, depth, [&] {
      for (size_t p = 0; p < panels_.size(); ++p) {
        ThresholdRule rule = rule_;
        rule.gain = static_cast<float>(panels_[p].gain);
        strong[p] = find_strong_pixels(*band, mask_, panels_[p], rule);
      }
    });
    return is_read ? strong : std::vector<std::vector<StrongPixel>>(panels_.size());
  }

  const std::vector<Panel>& panels_;
  FrameRange range_;
  const SweepFrames& frames_;
  const PixelMask& mask_;
  ThresholdRule rule_;
  Accelerator* accelerator_;
  std::unique_ptr<DeviceThreshold> on_device_;
  std::vector<FrameRange> batches_;
  WorkspacePool<FrameBand> pool_;
  std::vector<std::vector<Patches>> patches_;
};

}  // namespace

std::vector<Spot> find_spots(const Experiment& experiment, const SweepFrames& frames,
                             const PixelMask& mask, const SpotOptions& options,
                             const Progress& progress) {
  std::vector<SpotJoiner> joiners;
  joiners.reserve(experiment.detector.panels.size());
  for (int i = 0; i < std::ssize(experiment.detector.panels); ++i) {
    joiners.emplace_back(i, options.min_pixels, options.max_pixels,
                         options.keeps_sharp_spots
                             ? kMinSharpCounts * experiment.detector.panels[i].gain
                             : HUGE_VAL);
  }

  PatchFinder finder(experiment, frames, mask, options);
  std::vector<Spot> spots;
  const auto join = [&](size_t i) {
    for (int number = finder.batch(i).first; number <= finder.batch(i).last; ++number) {
      std::vector<Patches> patches = finder.take(number);
      for (size_t p = 0; p < joiners.size(); ++p) {
        joiners[p].add_frame(number - 1, std::move(patches[p]), spots);
        // Each still is of another crystal.
        if (experiment.scan.width == 0) joiners[p].add_frame(number, {}, spots);
      }
    }
    // One empty frame past the last ends the spots that are still growing.
    for (size_t p = 0; p < joiners.size() && finder.ends_wedge(i); ++p) {
      joiners[p].add_frame(finder.batch(i).last, {}, spots);
    }
    if (progress) progress(static_cast<double>(i + 1) / static_cast<double>(finder.batch_count()));
  };
  parallel_stream(
      finder.batch_count(), {}, [&](size_t i) { finder.find(finder.batch(i)); }, join,
      finder.max_open_batches());

  if (options.keeps_sharp_spots) {
    sift_sharp_spots(experiment, frames, mask, options.min_pixels, spots);
  }
  if (options.d_min || options.d_max) {
    std::erase_if(spots, [&](const Spot& spot) {
      const double d = 1 / experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z).length();
      return d < options.d_min.value_or(d) || d > options.d_max.value_or(d);
    });
  }
  return spots;
}

}  // namespace harker
