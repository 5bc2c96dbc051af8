#include "harker/stills/still_integrate.h"

#include "harker/integrate/background.h"
#include "harker/integrate/profile_fit.h"

namespace harker {
namespace {

// Squared radii in standard deviations. The peak holds 99% of a Gaussian, and its core, which
// contaminates a neighbour's pixels, 92%. The background begins outside 99.9%.
constexpr double kPeakEdge = 9, kCoreEdge = 5, kClearance = 14;
// The widest profile, in pixels, which bounds a shoebox's cost.
constexpr double kMaxProfileSigma = 8;
// The fraction of the profile that must be on usable pixels, since a Gaussian is only roughly right
// about the rest.
constexpr double kMinUsableFraction = 0.75;
// The background's rim is widened if it has fewer pixels than are wanted. With fewer than the
// minimum even then, it gives no variance, and the reflection is left out.
constexpr size_t kWantedRimPixels = 36, kMinRimPixels = 12;
// The bits of a pixel's claim.
constexpr uint8_t kNear = 1, kInCore = 2, kInTwoCores = 4;

// A Gaussian profile about a prediction, with the box that holds it out to kClearance.
struct GaussianPeak {
  GaussianPeak(const StillPrediction& p, const Panel& panel, const Vec3& s0, const SpotSize& size)
      : centre(p.at) {
    const RadialDirection b(panel, p.at, s0);
    auto [radial, tangential] = size.at(b.tan_squared);
    radial = std::min(radial, square(kMaxProfileSigma));
    tangential = std::min(tangential, square(kMaxProfileSigma));
    xx = b.x * b.x / radial + b.y * b.y / tangential;
    yy = b.y * b.y / radial + b.x * b.x / tangential;
    xy = 2 * b.x * b.y * (1 / radial - 1 / tangential);
    const double x = std::sqrt(kClearance * yy * radial * tangential);
    const double y = std::sqrt(kClearance * xx * radial * tangential);
    const auto edge = [](double at) { return static_cast<int>(std::floor(at + 0.5)); };
    box = {edge(centre.x - x), edge(centre.y - y), edge(centre.x + x), edge(centre.y + y)};
  }

  double distance2(int x, int y) const {
    const double dx = x + 0.5 - centre.x, dy = y + 0.5 - centre.y;
    return xx * dx * dx + xy * dx * dy + yy * dy * dy;
  }

  Pixels centre;
  double xx, xy, yy;
  Rectangle box;
};

void claim(const GaussianPeak& peak, const Panel& panel, size_t stride, uint8_t* claims) {
  for_each_pixel(peak.box, panel, stride, [&](int x, int y, size_t at) {
    const double distance2 = peak.distance2(x, y);
    if (distance2 <= kCoreEdge) claims[at] |= (claims[at] & kInCore) != 0 ? kInTwoCores : kInCore;
    if (distance2 <= kClearance) claims[at] |= kNear;
  });
}

template <class Pixel>
class PeakIntegrator {
 public:
  PeakIntegrator(const Pixel* pixels, const PixelMask& mask, const uint8_t* claims)
      : pixels_(pixels), mask_(mask), claims_(claims) {}

  bool measure(const GaussianPeak& peak, const Panel& panel, StillObservation& o) {
    const std::optional<MeasuredBackground> background = background_of(peak, panel);
    if (!background || !gather_peak(peak, panel, background->mean)) return false;
    // A little is added, since a background of none does not mean that none could come.
    const double floor = background->pixel_variance + 0.5 / background->count;
    const auto weigh = [&](double intensity) {
      WeightedSums<double> sums;
      for (const auto& [profile, value] : peak_pixels_) {
        const double weight = profile / (floor + intensity * profile);
        sums.counts += weight * value;
        sums.profile += weight * profile;
        sums.weights += weight;
      }
      sums.ring_background = sums.weights;
      return sums;
    };
    // The level has been subtracted already, and only its error is left.
    const auto [counts, variance] =
        fit_profile<double>(0, {0, floor, 1.0 * background->count}, {.max_cycles = 3}, weigh);
    // The counts' own variance is taken off, so that merging can put in that of the expected
    // counts.
    double background_information = 0;
    for (const auto& pixel : peak_pixels_) background_information += square(pixel.profile) / floor;
    o.counts = static_cast<float>(counts);
    o.background_variance =
        static_cast<float>(std::max(variance - std::max(counts, 0.0), 1 / background_information));
    o.background = static_cast<float>(background->mean);
    return true;
  }

 private:
  struct PeakPixel {
    double profile, value;
  };

  std::optional<MeasuredBackground> background_of(const GaussianPeak& peak, const Panel& panel) {
    const auto limit = trusted_limit<Pixel>(panel);
    const double per_unit = 1 / panel.gain;
    for (const int margin : {2, 5}) {
      rim_.clear();
      for_each_pixel(peak.box.grown(margin), panel, mask_.width(), [&](int, int, size_t at) {
        if (claims_[at] == 0 && mask_.usable(at) && pixels_[at] <= limit) {
          rim_.push_back((pixels_[at] - panel.pedestal) * per_unit);
        }
      });
      if (rim_.size() >= kWantedRimPixels) break;
    }
    if (rim_.size() < kMinRimPixels) return std::nullopt;
    return measure_background(rim_);
  }

  bool gather_peak(const GaussianPeak& peak, const Panel& panel, double background) {
    const auto limit = trusted_limit<Pixel>(panel);
    peak_pixels_.clear();
    double whole = 0, usable = 0;
    for (int y = peak.box.y0; y < peak.box.y1; ++y) {
      for (int x = peak.box.x0; x < peak.box.x1; ++x) {
        const double distance2 = peak.distance2(x, y);
        if (distance2 > kPeakEdge) continue;
        const double height = std::exp(static_cast<float>(-distance2 / 2));
        whole += height;
        const size_t at =
            static_cast<size_t>(y + panel.frame_y) * mask_.width() + panel.frame_x + x;
        if (!panel.bounds().contains(x, y) || !mask_.usable(at)) continue;
        if (pixels_[at] > limit) return false;
        if ((claims_[at] & (distance2 <= kCoreEdge ? kInTwoCores : kInCore)) != 0) continue;
        usable += height;
        peak_pixels_.push_back({height, (pixels_[at] - panel.pedestal) / panel.gain - background});
      }
    }
    for (PeakPixel& pixel : peak_pixels_) pixel.profile /= whole;
    return usable > kMinUsableFraction * whole;
  }

  const Pixel* pixels_;
  const PixelMask& mask_;
  const uint8_t* claims_;
  std::vector<double> rim_;
  std::vector<PeakPixel> peak_pixels_;
};

}  // namespace

std::vector<std::vector<StillObservation>> StillIntegrator::integrate(
    const Frame& frame, const PixelMask& mask, const Detector& detector, const Vec3& s0,
    std::span<const PredictedCrystal> crystals, std::span<const StillSpot> spots) {
  claims_.resize(mask.size());
  uint8_t* const claims = claims_.data();
  const auto stride = static_cast<size_t>(mask.width());
  std::vector<std::pair<const Panel*, Rectangle>> claimed;
  std::vector<GaussianPeak> peaks;
  for (const PredictedCrystal& crystal : crystals) {
    for (const StillPrediction& p : crystal.predictions) {
      const Panel& panel = detector.panels[p.panel];
      const GaussianPeak& peak = peaks.emplace_back(p, panel, s0, crystal.size);
      claimed.emplace_back(&panel, peak.box);
      claim(peak, panel, stride, claims);
    }
  }
  for (const StillSpot& spot : spots) {
    const auto& [panel, area] =
        claimed.emplace_back(&detector.panels[spot.panel], spot.area.grown(1));
    for_each_pixel(area, *panel, stride, [&](int, int, size_t at) { claims[at] |= kNear; });
  }

  std::vector<std::vector<StillObservation>> observations;
  frame.visit([&](const auto* pixels) {
    PeakIntegrator integrator(pixels, mask, claims);
    const GaussianPeak* peak = peaks.data();
    for (const PredictedCrystal& crystal : crystals) {
      auto& own = observations.emplace_back();
      for (const StillPrediction& p : crystal.predictions) {
        StillObservation o{.panel = static_cast<uint16_t>(p.panel),
                           .x = static_cast<float>(p.at.x),
                           .y = static_cast<float>(p.at.y),
                           .correction = static_cast<float>(p.correction)};
        o.set_hkl(p.hkl);
        if (integrator.measure(*peak++, detector.panels[p.panel], o)) own.push_back(o);
      }
      own.shrink_to_fit();
    }
  });
  for (const auto& [panel, area] : claimed) {
    for_each_pixel(area, *panel, stride, [&](int, int, size_t at) { claims[at] = 0; });
  }
  return observations;
}

}  // namespace harker
