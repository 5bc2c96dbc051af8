#include "harker/report/pictures.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/formats/codecs/png.h"

namespace harker {
namespace {

constexpr int kLongestSide = 1400;
// The palette has greys for counts, and then a colour each for masked and overloaded pixels.
constexpr uint8_t kGreys = 24, kMasked = kGreys, kOverloaded = kGreys + 1;
constexpr size_t kMaxMarks = 20000;

Pixels in_frame(const Detector& detector, int panel, const Pixels& at) {
  const Panel& own = detector.panels[panel];
  return {at.x + own.frame_x, at.y + own.frame_y};
}

// Keeps the highest count of each bin, in photons or electrons, so that no spot is lost. A bin
// whose pixels are all masked is NaN.
std::vector<float> binned(const Frame& frame, const PixelMask& mask, const Panel& panel,
                          int binning, int width) {
  std::vector<float> values(static_cast<size_t>(width) * ((frame.height() + binning - 1) / binning),
                            NAN);
  frame.visit([&]<class Pixel>(const Pixel* pixels) {
    const auto limit = trusted_limit<Pixel>(panel);
    parallel_blocks(frame.height(), binning, [&](size_t first, size_t end) {
      float* const row = &values[first / binning * width];
      for (size_t y = first; y < end; ++y) {
        for (int x = 0; x < frame.width(); ++x) {
          const size_t at = y * frame.width() + x;
          const float quanta = pixels[at] > limit
                                   ? INFINITY
                                   : static_cast<float>((pixels[at] - panel.pedestal) / panel.gain);
          if (float& greatest = row[x / binning]; mask.usable(at) && !(greatest >= quanta)) {
            greatest = quanta;
          }
        }
      }
    });
  });
  return values;
}

}  // namespace

FramePicture FramePicture::of(const Frame& frame, const PixelMask& mask, const Panel& panel) {
  FramePicture picture{.width = frame.width(),
                       .height = frame.height(),
                       .binning = (std::max(frame.width(), frame.height()) - 1) / kLongestSide + 1};
  const int width = (frame.width() + picture.binning - 1) / picture.binning;
  const std::vector<float> values = binned(frame, mask, panel, picture.binning, width);
  std::vector<double> sample;
  for (const size_t i : spread_indices(values.size(), 20011)) {
    if (std::isfinite(values[i])) sample.push_back(values[i]);
  }
  // Black lies well above the background, so that only spots and rings reach it.
  const auto black = static_cast<float>(std::fmax(2.5 * quantile(sample, 0.98), 0) + 3);
  Bytes shades(values.size());
  const auto shade_of = [&](float value) {
    if (!std::isfinite(value)) return std::isnan(value) ? kMasked : kOverloaded;
    return static_cast<uint8_t>(std::clamp(value / black, 0.0F, 1.0F) * (kGreys - 1));
  };
  parallel_blocks(values.size(), 1 << 15, [&](size_t begin, size_t end) {
    std::transform(&values[begin], values.data() + end, &shades[begin], shade_of);
  });
  std::array<std::array<uint8_t, 3>, kOverloaded + 1> palette{};
  for (int i = 0; i < kGreys; ++i) {
    palette[i].fill(static_cast<uint8_t>(255 - 255 * i / (kGreys - 1)));
  }
  palette[kMasked] = {246, 205, 170};
  palette[kOverloaded] = {214, 0, 170};
  picture.png = encode_png(shades, width, palette);
  return picture;
}

std::optional<FramePicture> FramePicture::of(const Sweep& sweep, size_t position,
                                             const SweepFrames& frames, const PixelMask& mask) {
  const FrameRange& range = sweep.experiment.scan.frames;
  std::vector<int> counts(range.count());
  for (const Spot& spot : sweep.spots) {
    const int number = static_cast<int>(spot.z) + 1;
    if (range.contains(number) && (spot.is_indexed() || !sweep.experiment.crystal)) {
      ++counts[number - range.first];
    }
  }
  const int number =
      range.first + static_cast<int>(std::ranges::max_element(counts) - counts.begin());
  Frame frame;
  if (!frames.read(number, frame)) return std::nullopt;
  FramePicture picture = of(frame, mask, sweep.experiment.detector.panels.front());
  picture.sweep = position;
  picture.number = number;
  for (const Spot& spot : sweep.spots) {
    if (spot.box.z0 < number && spot.box.z1 >= number && picture.spots.size() < kMaxMarks) {
      picture.spots.push_back(in_frame(sweep.experiment.detector, spot.panel, spot.centroid));
    }
  }
  return picture;
}

std::optional<FramePicture> FramePicture::of(const StillSet& set, const PixelMask& mask,
                                             const Hit& hit,
                                             std::span<const StillCrystal> crystals) {
  Frame frame;
  try {
    set.source->read(hit.frame, frame);
  } catch (const FrameFault&) {
    return std::nullopt;
  }
  const Detector& detector = set.experiment.detector;
  FramePicture picture = of(frame, mask, detector.panels.front());
  picture.sweep = hit.set;
  picture.number = hit.frame;
  for (const StillSpot& spot : hit.spots) {
    picture.spots.push_back(in_frame(detector, spot.panel, spot.centroid()));
  }
  for (const StillCrystal& crystal : crystals) {
    if (crystal.set != hit.set || crystal.frame != hit.frame) continue;
    for (const StillObservation& o : crystal.observations) {
      picture.predictions.push_back(in_frame(detector, o.panel, {o.x, o.y}));
    }
  }
  for (auto* marks : {&picture.spots, &picture.predictions}) {
    marks->resize(std::min(marks->size(), kMaxMarks));
  }
  return picture;
}

void FramePicture::add_predictions(const Sweep& own) {
  predictions = ordered_collect<Pixels>(own.reflections.size(), 8192, [&](auto& found, size_t i) {
    const Prediction& p = own.reflections[i].predicted;
    // The far tails of a rocking curve show nothing.
    if (std::abs(p.z - (number - 0.5)) < 0.5 + 2 * p.sigma_z) {
      found.push_back(in_frame(own.experiment.detector, p.impact.panel, p.impact.pixels));
    }
  });
  predictions.resize(std::min(predictions.size(), kMaxMarks));
}

}  // namespace harker
