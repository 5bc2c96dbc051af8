#include "harker/stills/still_spots.h"

#include "harker/integrate/background.h"
#include "harker/spots/spot_joiner.h"

namespace harker {
namespace {

// A larger patch is a ring, a streak or the direct beam.
constexpr int kMaxSpotPixels = 400;
// A spot must still stand out when it is summed over its box, against a rim of enough pixels.
constexpr double kMinSpotIOverSigma = 2;
constexpr size_t kMinSpotRimPixels = 10;
// A crowded frame's weakest spots add nothing but time.
constexpr size_t kMaxSpots = 2000;

template <class Pixel>
class SpotMeter {
 public:
  SpotMeter(const Pixel* pixels, const PixelMask& mask, const Panel& panel)
      : pixels_(pixels), mask_(mask), panel_(panel), limit_(trusted_limit<Pixel>(panel)) {}

  std::optional<StillSpot> measure(const Spot& rough) {
    const Rectangle peak = rough.box.area.grown(1).within(panel_.bounds());
    rim_.clear();
    for_each_usable(peak.grown(2), [&](int x, int y, double value) {
      if (!peak.contains(x, y)) rim_.push_back(value);
    });
    if (rim_.size() < kMinSpotRimPixels) return std::nullopt;
    const double background = clipped_mean();
    double count = 0, sum = 0, sx = 0, sy = 0, xx = 0, xy = 0, yy = 0;
    for_each_usable(peak, [&](int x, int y, double value) {
      const double signal = value - background;
      const double dx = x + 0.5 - rough.centroid.x, dy = y + 0.5 - rough.centroid.y;
      ++count;
      sum += signal;
      sx += signal * dx;
      sy += signal * dy;
      xx += signal * dx * dx;
      xy += signal * dx * dy;
      yy += signal * dy * dy;
    });
    const double sigma = std::sqrt(panel_.gain * (sum + count * std::max(background, 0.0)));
    if (!(sum > kMinSpotIOverSigma * sigma)) return std::nullopt;
    sx /= sum;
    sy /= sum;
    // A weak spot's box is mostly noise, and its strong pixels place it better. The two centroids
    // count equally at I / sigma = 8.
    const double shift_weight = 1 / (1 + square(8 * sigma / sum));
    const auto single = [](double value) { return static_cast<float>(value); };
    return StillSpot{rough.panel,
                     single(rough.centroid.x + shift_weight * sx),
                     single(rough.centroid.y + shift_weight * sy),
                     single(sum),
                     single(sigma),
                     single(xx / sum - sx * sx),
                     single(xy / sum - sx * sy),
                     single(yy / sum - sy * sy),
                     rough.box.area};
  }

 private:
  template <class Visit>
  void for_each_usable(const Rectangle& area, const Visit& visit) const {
    for_each_pixel(area, panel_, mask_.width(), [&](int x, int y, size_t at) {
      if (mask_.usable(at) && pixels_[at] <= limit_) visit(x, y, pixels_[at] - panel_.pedestal);
    });
  }

  // The background's mean in ADU, without the pixels of neighbouring spots: those more than three
  // standard deviations and two photons above it.
  double clipped_mean() const {
    const double gain = panel_.gain;
    const auto next_test = [gain](const ClippedPixels& last) {
      const double mean = last.count > 0 ? last.mean() : HUGE_VAL;
      const double cut = mean + 3 * std::sqrt(gain * std::max(mean, 0.0)) + 2 * gain;
      return [cut](double value) { return value <= cut; };
    };
    return clip_outliers<double>(rim_, 3, next_test).mean();
  }

  const Pixel* pixels_;
  const PixelMask& mask_;
  const Panel& panel_;
  Pixel limit_;
  std::vector<double> rim_;
};

}  // namespace

std::vector<StillSpot> find_still_spots(const Frame& frame, const PixelMask& mask,
                                        const Detector& detector, const Beam& beam,
                                        const SpotOptions& options, size_t min_spots) {
  std::vector<std::vector<Spot>> rough(detector.panels.size());
  size_t count = 0;
  for (int p = 0; p < std::ssize(detector.panels); ++p) {
    const Panel& panel = detector.panels[p];
    const ThresholdRule rule{static_cast<float>(options.sigma_strong),
                             static_cast<float>(options.sigma_background),
                             static_cast<float>(panel.gain)};
    SpotJoiner joiner(p, options.min_pixels, std::max(kMaxSpotPixels, 4 * options.min_pixels));
    joiner.add_frame(0, Patches(find_strong_pixels(frame, mask, panel, rule)), rough[p]);
    joiner.add_frame(1, {}, rough[p]);
    count += rough[p].size();
  }
  if (count < min_spots) return {};

  std::vector<StillSpot> spots;
  for (size_t p = 0; p < rough.size(); ++p) {
    const Panel& panel = detector.panels[p];
    frame.visit([&](const auto* pixels) {
      SpotMeter meter(pixels, mask, panel);
      for (const Spot& spot : rough[p]) {
        const double d = beam.wavelength / (panel.ray(spot.centroid) + beam.direction).length();
        if (d < options.d_min.value_or(d) || d > options.d_max.value_or(d)) continue;
        if (const auto measured = meter.measure(spot)) spots.push_back(*measured);
      }
    });
  }
  if (spots.size() > kMaxSpots) {
    std::ranges::stable_sort(spots, std::greater(),
                             [](const StillSpot& s) { return s.intensity / s.sigma; });
    spots.resize(kMaxSpots);
  }
  return spots.size() < min_spots ? std::vector<StillSpot>() : spots;
}

StillSpot still_spot_of(const Spot& spot) {
  const auto intensity = static_cast<float>(std::max(spot.intensity, 1.0));
  return {.panel = spot.panel,
          .x = static_cast<float>(spot.centroid.x),
          .y = static_cast<float>(spot.centroid.y),
          .intensity = intensity,
          .sigma = std::sqrt(intensity),
          .area = spot.box.area};
}

}  // namespace harker
