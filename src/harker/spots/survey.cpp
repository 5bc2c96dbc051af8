#include "harker/spots/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/spots/bad_pixels.h"
#include "harker/spots/frame_sum.h"

namespace harker {
namespace {

constexpr size_t kSampleFrames = 24;
constexpr int kNoiseTile = 12;  // pixels on a side
constexpr double kMaxTilesPerFrame = 2000;
// The variance is from differences between pixels this far apart. That is too near to see the
// background's slope, and too far for the point spread of one photon to reach both.
constexpr int kLag = 3;
// A tile with fewer pixels above the pedestal has too few photons for a variance.
constexpr int kMinLitPixels = 10;

// The mean, less the panel's pedestal, and the variance of the pixels in a small tile.
struct TileNoise {
  double mean = 0, variance = 0;
};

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

template <class Pixel>
std::optional<TileNoise> noise_of(const Pixel* pixels, const PixelMask& mask, const Panel& panel,
                                  size_t corner) {
  const auto stride = static_cast<size_t>(mask.width());
  double sum = 0, differences = 0;
  int lit = 0;
  for (int y = 0; y < kNoiseTile; ++y) {
    for (int x = 0; x < kNoiseTile; ++x) {
      const size_t at = corner + y * stride + x;
      if (!mask.usable(at) || pixels[at] > trusted_limit<Pixel>(panel)) return std::nullopt;
      const double value = pixels[at];
      sum += value - panel.pedestal;
      lit += static_cast<int>(value > panel.pedestal);
      if (x >= kLag) differences += square(value - pixels[at - kLag]);
      if (y >= kLag) differences += square(value - pixels[at - kLag * stride]);
    }
  }
  if (lit < kMinLitPixels || sum <= 0) return std::nullopt;
  return TileNoise{sum / square(kNoiseTile), differences / (4 * kNoiseTile * (kNoiseTile - kLag))};
}

std::vector<TileNoise> tile_noise(const Frame& frame, const PixelMask& mask, const Panel& panel) {
  std::vector<TileNoise> tiles;
  const Rectangle area = panel.in_frame();
  const int step =
      std::max(kNoiseTile,
               static_cast<int>(std::sqrt(static_cast<double>(mask.size()) / kMaxTilesPerFrame)));
  for (int y = area.y0; y + kNoiseTile <= area.y1; y += step) {
    for (int x = area.x0; x + kNoiseTile <= area.x1; x += step) {
      const size_t corner = static_cast<size_t>(y) * mask.width() + x;
      const auto value =
          frame.visit([&](const auto* pixels) { return noise_of(pixels, mask, panel, corner); });
      if (value) tiles.push_back(*value);
    }
  }
  return tiles;
}

double median_dispersion(std::span<const TileNoise> tiles, double pedestal) {
  std::vector<double> dispersions(tiles.size());
  std::ranges::transform(tiles, dispersions.begin(),
                         [&](const TileNoise& t) { return t.variance / (t.mean - pedestal); });
  return median(std::move(dispersions));
}

// The mean at which a line through the dim and the bright tiles' variances reaches zero; 0 unless
// the tiles show a pedestal clearly.
double pedestal_of(std::vector<TileNoise>& tiles) {
  // The extrapolation needs many tiles, and a lever arm between the dim and the bright ones.
  constexpr size_t kMinTiles = 500;
  constexpr double kMinVarianceRatio = 1.5;
  // A pedestal under this many counts, or this fraction of the dim tiles, is within its error.
  constexpr double kMinPedestal = 5, kMinFraction = 0.2;
  if (tiles.size() < kMinTiles) return 0;
  std::ranges::stable_sort(tiles, {}, &TileNoise::mean);
  const auto middle_of = [&](size_t first_tenth) {
    const auto some = std::span(tiles).subspan(first_tenth * tiles.size() / 10, tiles.size() / 5);
    const double mean = some[some.size() / 2].mean;
    return TileNoise{mean, mean * median_dispersion(some, 0)};
  };
  const TileNoise dim = middle_of(1), bright = middle_of(7);
  if (!(bright.variance > kMinVarianceRatio * dim.variance)) return 0;
  const double pedestal =
      dim.mean - dim.variance * (bright.mean - dim.mean) / (bright.variance - dim.variance);
  if (pedestal < std::max(kMinFraction * dim.mean, kMinPedestal)) return 0;
  // The pedestal must stay clear below the dimmest tiles.
  return std::floor(std::min(pedestal, 0.9 * tiles[tiles.size() / 20].mean));
}

// Most tiles hold only background, for which variance = gain (mean - pedestal).
void set_gain_and_pedestal(std::vector<TileNoise> tiles, Experiment& experiment, Survey& survey) {
  std::vector<Panel>& panels = experiment.detector.panels;
  const bool may_have_pedestal = experiment.beam.probe == Probe::x_ray && panels[0].pedestal == 0;
  const double pedestal = may_have_pedestal ? pedestal_of(tiles) : 0;
  if (const double gain = median_dispersion(tiles, pedestal); gain > 0) {
    survey.estimated_gain = gain;
    if (pedestal > 0) survey.estimated_pedestal = pedestal;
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
