#include "harker/spots/survey.h"

#include <fmt/core.h>

#include <array>
#include <atomic>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/spots/gain.h"
#include "harker/spots/hot_pixels.h"
#include "harker/spots/shadow.h"

namespace harker {
namespace {

constexpr size_t kSampleFrames = 24;
constexpr uint32_t kLargestSummand = 1U << 24;

PixelMask declared_mask(const Experiment& experiment, const FrameSource& source) {
  PixelMask mask = source.mask();
  for (const Panel& panel : experiment.detector.panels) {
    const Rectangle area = panel.in_frame();
    if (area.x0 < 0 || area.y0 < 0 || area.x1 > mask.width() || area.y1 > mask.height()) {
      throw InputError(experiment.images.path,
                       fmt::format("the frames have {} x {} pixels, but the detector needs {} x {}",
                                   mask.width(), mask.height(), area.x1, area.y1));
    }
    for (const Rectangle& masked : panel.masked) {
      mask.exclude(masked.within(panel.bounds()).moved(panel.frame_x, panel.frame_y));
    }
  }
  return mask;
}

// Integer sums, so that the order in which threads add frames does not matter.
class FrameSum {
 public:
  explicit FrameSum(size_t size) : sum(size), greatest(size), ever_trusted(size) {}

  template <class Pixel>
  void add(const Pixel* pixels, size_t stride, const Panel& panel) {
    const auto limit = trusted_limit<Pixel>(panel);
    const auto pedestal = static_cast<Pixel>(std::max(panel.pedestal, 0.0));
    const Rectangle area = panel.in_frame();
    for (int y = area.y0; y < area.y1; ++y) {
      const std::scoped_lock lock(row_locks_[y % row_locks_.size()]);
      const Pixel* __restrict row = pixels + y * stride;
      uint32_t* __restrict sums = &sum[y * stride];
      uint32_t* __restrict most = &greatest[y * stride];
      uint8_t* __restrict trusted = &ever_trusted[y * stride];
      for (int x = area.x0; x < area.x1; ++x) {
        const Pixel value = row[x] > pedestal ? row[x] - pedestal : 0;
        const uint32_t counted = row[x] <= limit ? std::min<uint32_t>(value, kLargestSummand) : 0;
        sums[x] += counted;
        most[x] = std::max(most[x], counted);
        trusted[x] |= static_cast<uint8_t>(row[x] <= limit);
      }
    }
  }

  std::vector<uint32_t> sum, greatest;
  std::vector<uint8_t> ever_trusted;

 private:
  std::array<std::mutex, 64> row_locks_;
};

void settle_response(std::vector<TileNoise> tiles, Experiment& experiment, Survey& survey) {
  std::vector<Panel>& panels = experiment.detector.panels;
  const bool may_have_pedestal = experiment.beam.probe == Probe::x_ray && panels[0].pedestal == 0;
  if (const auto response = estimate_response(std::move(tiles), may_have_pedestal)) {
    survey.estimated_gain = response->gain;
    if (response->pedestal > 0) survey.estimated_pedestal = response->pedestal;
  }
  for (Panel& panel : panels) {
    panel.pedestal = survey.estimated_pedestal.value_or(panel.pedestal);
    if (!panel.gain_is_known) panel.gain = survey.estimated_gain.value_or(1);
    panel.gain_is_known = true;
  }
}

}  // namespace

std::optional<std::string> Survey::note() const {
  if (!estimated_gain) return std::nullopt;
  return fmt::format(
      "The gain is estimated from the frames as {:.3g}{} (--gain).", *estimated_gain,
      estimated_pedestal ? fmt::format(", and the pedestal as {}", *estimated_pedestal) : "");
}

Survey survey_frames(Experiment& experiment, const SweepFrames& frames, bool find_shadows) {
  Survey survey{declared_mask(experiment, frames.source())};
  std::vector<Panel>& panels = experiment.detector.panels;
  const FrameRange& range = experiment.scan.frames;
  const size_t samples = std::min<size_t>(range.count(), kSampleFrames);

  FrameSum total(survey.mask.size());
  std::atomic<int> frames_read = 0;
  WorkspacePool<Frame> pool;
  const auto sample = [&](std::vector<TileNoise>& tiles, size_t i) {
    // The first frame to be had from this part of the sweep.
    const auto frame = pool.borrow();
    int number = range.first + static_cast<int>(i * range.count() / samples);
    const int end = range.first + static_cast<int>((i + 1) * range.count() / samples);
    while (number < end && !frames.read(number, *frame)) ++number;
    if (number == end) return;
    ++frames_read;
    for (const Panel& panel : panels) {
      frame->visit([&](const auto* pixels) { total.add(pixels, frame->width(), panel); });
      if (panel.gain_is_known) continue;
      std::ranges::copy(tile_noise(*frame, survey.mask, panel), std::back_inserter(tiles));
    }
  };
  std::vector<TileNoise> tiles = ordered_collect<TileNoise>(samples, 1, sample);
  if (frames_read == 0) {
    const std::string fault = frames.first_fault();
    throw InputError(experiment.images.path,
                     fault.empty() ? "every frame is excluded" : "no frame can be read: " + fault);
  }

  parallel_blocks(survey.mask.size(), 1 << 18, [&](size_t begin, size_t end) {
    for (size_t at = begin; at < end; ++at) {
      if (total.ever_trusted[at] == 0) survey.mask.exclude(at);
    }
  });
  settle_response(std::move(tiles), experiment, survey);
  if (survey.estimated_pedestal) {
    const auto pedestal = static_cast<uint32_t>(*survey.estimated_pedestal);
    for (uint32_t& sum : total.sum) sum -= std::min(sum, pedestal * frames_read);
    for (uint32_t& value : total.greatest) value -= std::min(value, pedestal);
  }
  survey.hot_pixels =
      mask_hot_pixels(experiment, total.sum, total.greatest, frames_read, survey.mask);
  survey.background = {total.sum, survey.mask.width()};
  if (find_shadows) survey.shadowed_pixels = mask_shadows(experiment, total.sum, survey.mask);
  return survey;
}

}  // namespace harker
