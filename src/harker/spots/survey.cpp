#include "harker/spots/survey.h"

#include <fmt/core.h>

#include <atomic>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/spots/frame_sum.h"
#include "harker/spots/gain.h"
#include "harker/spots/hot_pixels.h"
#include "harker/spots/shadow.h"

namespace harker {
namespace {

constexpr size_t kSampleFrames = 24;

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

void set_gain_and_pedestal(std::vector<TileNoise> tiles, Experiment& experiment, Survey& survey) {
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
    // Each part of the sweep gives its first frame that can be read.
    const auto frame = pool.borrow();
    int number = range.first + static_cast<int>(i * range.count() / samples);
    const int end = range.first + static_cast<int>((i + 1) * range.count() / samples);
    while (number < end && !frames.read(number, *frame)) ++number;
    if (number == end) return;
    ++frames_read;
    for (const Panel& panel : panels) {
      total.add(*frame, panel);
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

  set_gain_and_pedestal(std::move(tiles), experiment, survey);
  const std::span<uint32_t> sums = total.sums(), maxima = total.maxima();
  const auto pedestal = static_cast<uint32_t>(survey.estimated_pedestal.value_or(0));
  parallel_blocks(sums.size(), 1 << 16, [&](size_t begin, size_t end) {
    for (size_t at = begin; at < end; ++at) {
      if (maxima[at] == FrameSum::kNever) survey.mask.exclude(at);
    }
    for (size_t at = begin; at < end && pedestal > 0; ++at) {
      sums[at] -= std::min(sums[at], pedestal * frames_read);
      maxima[at] -= std::min(maxima[at], pedestal);
    }
  });
  survey.hot_pixels = mask_hot_pixels(experiment, sums, maxima, frames_read, survey.mask);
  survey.background = {sums, survey.mask.width()};
  if (find_shadows) survey.shadowed_pixels = mask_shadows(experiment, sums, survey.mask);
  return survey;
}

}  // namespace harker
