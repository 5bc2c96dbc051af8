#include "harker/spots/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "harker/core/parallel.h"
#include "harker/spots/bad_pixels.h"
#include "harker/spots/detector_noise.h"
#include "harker/spots/frame_sum.h"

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
  const bool is_known = std::ranges::all_of(panels, &Panel::gain_is_known);
  const NoiseModel model =
      fit_noise(std::move(tiles), is_known ? std::optional(panels[0].gain) : std::nullopt,
                experiment.beam.probe == Probe::x_ray && panels[0].pedestal == 0);
  if (!is_known) survey.estimated_gain = model.gain;
  survey.lacks_gain = !is_known && !model.gain && model.read_noise;
  survey.read_noise = model.read_noise;
  if (model.pedestal_change > 0) survey.estimated_pedestal = model.pedestal_change;
  for (Panel& panel : panels) {
    panel.pedestal =
        std::max(panel.pedestal + model.pedestal_change, std::min(panel.pedestal, 0.0));
    if (!panel.gain_is_known) panel.gain = model.gain.value_or(1);
    panel.gain_is_known = true;
  }
}

// Calls use(frame) with the first frame that can be read in each of some parts of the sweep.
template <class Item, class Use>
std::vector<Item> sample_frames(const SweepFrames& frames, const FrameRange& range,
                                const Use& use) {
  const size_t samples = std::min<size_t>(range.count(), kSampleFrames);
  WorkspacePool<Frame> pool;
  return ordered_collect<Item>(samples, 1, [&](std::vector<Item>& items, size_t i) {
    const auto frame = pool.borrow();
    int number = range.first + static_cast<int>(i * range.count() / samples);
    const int end = range.first + static_cast<int>((i + 1) * range.count() / samples);
    while (number < end && !frames.read(number, *frame)) ++number;
    if (number < end) use(*frame, items);
  });
}

}  // namespace

std::optional<std::string> Survey::note() const {
  std::string text;
  if (estimated_gain) {
    text = fmt::format(
        "The gain is estimated from the frames as {:.3g}{} (--gain). ", *estimated_gain,
        estimated_pedestal ? fmt::format(", and the pedestal as {}", *estimated_pedestal) : "");
  }
  if (lacks_gain) {
    text = "The background is too near the pedestal to show the gain; 1 is assumed (--gain). ";
  }
  if (read_noise) {
    text += fmt::format("Pixels under the pedestal are taken as read noise, of about {:.2g} ADU. ",
                        *read_noise);
  }
  return text.empty() ? std::nullopt : std::optional(text.substr(0, text.size() - 1));
}

Survey survey_frames(Experiment& experiment, const SweepFrames& frames, bool find_shadows) {
  Survey survey{declared_mask(experiment, frames.source())};
  const std::vector<Panel>& panels = experiment.detector.panels;
  FrameSum total(survey.mask.size());
  std::atomic<int> frames_read = 0;
  const auto sample = [&](const Frame& frame, std::vector<TileNoise>& tiles) {
    ++frames_read;
    for (const Panel& panel : panels) {
      total.add(frame, panel);
      // A counting detector has neither a gain to find nor read noise.
      if (panel.gain_is_known && panel.pedestal <= 0) continue;
      std::ranges::copy(tile_noise(frame, survey.mask, panel), std::back_inserter(tiles));
    }
  };
  std::vector<TileNoise> tiles = sample_frames<TileNoise>(frames, experiment.scan.frames, sample);
  if (frames_read == 0) {
    const std::string fault = frames.first_fault();
    throw InputError(experiment.images.path,
                     fault.empty() ? "every frame is excluded" : "no frame can be read: " + fault);
  }
  const double stated_pedestal = panels[0].pedestal;
  set_gain_and_pedestal(std::move(tiles), experiment, survey);
  std::optional<FrameSum> again;
  if (std::floor(panels[0].pedestal) < std::floor(stated_pedestal)) {
    // The first sums cut off the pixels between the two pedestals.
    FrameSum& sum = again.emplace(survey.mask.size());
    sample_frames<int>(frames, experiment.scan.frames, [&](const Frame& frame, std::vector<int>&) {
      for (const Panel& panel : panels) sum.add(frame, panel);
    });
  }
  FrameSum& used = again ? *again : total;
  const std::span<uint32_t> sums = used.sums(), maxima = used.maxima();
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
