#include "harker/stills/still_integrate.h"

#include "harker/integrate/background.h"
#include "harker/integrate/profile_fit.h"

namespace harker {
namespace {

// Squared distances in standard deviations: a peak's edge, where it spoils a neighbour, and how far
// the background keeps off.
constexpr double kPeakEdge = 9, kCore = 5, kClearance = 14;
constexpr double kMostSigma = 8;
constexpr double kLeastShare = 0.75;
constexpr size_t kLeastBackground = 12;
// The bits of a pixel's claim.
constexpr uint8_t kNear = 1, kInCore = 2, kInTwoCores = 4;

// An ellipse about a prediction.
struct Outline {
  Outline(const StillPrediction& p, const Panel& panel, const Vec3& s0, const SpotSize& size)
      : centre(p.at) {
    const Bearing b(panel, p.at, s0);
    auto [along, across] = size.at(b.tangent2);
    along = std::min(along, square(kMostSigma));
    across = std::min(across, square(kMostSigma));
    xx = b.x * b.x / along + b.y * b.y / across;
    yy = b.y * b.y / along + b.x * b.x / across;
    xy = 2 * b.x * b.y * (1 / along - 1 / across);
    const double x = std::sqrt(kClearance * yy * along * across);
    const double y = std::sqrt(kClearance * xx * along * across);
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

void claim(const Outline& outline, const Panel& panel, size_t stride, uint8_t* claims) {
  for_each_pixel(outline.box, panel, stride, [&](int x, int y, size_t at) {
    const double distance2 = outline.distance2(x, y);
    if (distance2 <= kCore) claims[at] |= (claims[at] & kInCore) != 0 ? kInTwoCores : kInCore;
    if (distance2 <= kClearance) claims[at] |= kNear;
  });
}

template <class Pixel>
class PeakMeter {
 public:
  PeakMeter(const Pixel* pixels, const PixelMask& mask, const uint8_t* claims)
      : pixels_(pixels), mask_(mask), claims_(claims) {}

  bool measure(const Outline& outline, const Panel& panel, StillObservation& o) {
    const std::optional<MeasuredBackground> background = background_of(outline, panel);
    if (!background || !gather_peak(outline, panel, background->mean)) return false;
    // A little is added, since a background of none does not mean that none could come.
    const double floor = background->pixel_variance + 0.5 / background->count;
    const auto weigh = [&](double intensity) {
      WeightedSums<double> sums;
      for (const auto& [share, value] : peak_) {
        const double weight = share / (floor + intensity * share);
        sums.counts += weight * value;
        sums.profile += weight * share;
        sums.weights += weight;
      }
      sums.ring_background = sums.weights;
      return sums;
    };
    // The level has been subtracted already, and only its error is left.
    const auto [counts, variance] =
        fit_profile<double>(0, {0, floor, 1.0 * background->count}, {.max_cycles = 3}, weigh);
    double emptiest = 0;
    for (const auto& pixel : peak_) emptiest += square(pixel.share) / floor;
    o.counts = static_cast<float>(counts);
    o.noise = static_cast<float>(std::max(variance - std::max(counts, 0.0), 1 / emptiest));
    o.background = static_cast<float>(background->mean);
    return true;
  }

 private:
  struct PeakPixel {
    double share, value;
  };

  std::optional<MeasuredBackground> background_of(const Outline& outline, const Panel& panel) {
    const auto limit = trusted_limit<Pixel>(panel);
    const double per_unit = 1 / panel.gain;
    for (const int margin : {2, 5}) {
      around_.clear();
      for_each_pixel(outline.box.grown(margin), panel, mask_.width(), [&](int, int, size_t at) {
        if (claims_[at] == 0 && mask_.usable(at) && pixels_[at] <= limit) {
          around_.push_back((pixels_[at] - panel.pedestal) * per_unit);
        }
      });
      if (around_.size() >= 3 * kLeastBackground) break;
    }
    if (around_.size() < kLeastBackground) return std::nullopt;
    return measure_background(around_);
  }

  bool gather_peak(const Outline& outline, const Panel& panel, double background) {
    const auto limit = trusted_limit<Pixel>(panel);
    peak_.clear();
    double whole = 0, usable = 0;
    for (int y = outline.box.y0; y < outline.box.y1; ++y) {
      for (int x = outline.box.x0; x < outline.box.x1; ++x) {
        const double distance2 = outline.distance2(x, y);
        if (distance2 > kPeakEdge) continue;
        const double height = std::exp(static_cast<float>(-distance2 / 2));
        whole += height;
        const size_t at =
            static_cast<size_t>(y + panel.frame_y) * mask_.width() + panel.frame_x + x;
        if (!panel.bounds().contains(x, y) || !mask_.usable(at)) continue;
        if (pixels_[at] > limit) return false;
        if ((claims_[at] & (distance2 <= kCore ? kInTwoCores : kInCore)) != 0) continue;
        usable += height;
        peak_.push_back({height, (pixels_[at] - panel.pedestal) / panel.gain - background});
      }
    }
    for (PeakPixel& pixel : peak_) pixel.share /= whole;
    return usable > kLeastShare * whole;
  }

  const Pixel* pixels_;
  const PixelMask& mask_;
  const uint8_t* claims_;
  std::vector<double> around_;
  std::vector<PeakPixel> peak_;
};

}  // namespace

std::vector<std::vector<StillObservation>> StillIntegrator::integrate(
    const Frame& frame, const PixelMask& mask, const Detector& detector, const Vec3& s0,
    std::span<const PredictedCrystal> crystals, std::span<const StillSpot> spots) {
  claims_.resize(mask.size());
  uint8_t* const claims = claims_.data();
  const auto stride = static_cast<size_t>(mask.width());
  std::vector<std::pair<const Panel*, Rectangle>> claimed;
  std::vector<Outline> outlines;
  for (const PredictedCrystal& crystal : crystals) {
    for (const StillPrediction& p : crystal.predictions) {
      const Panel& panel = detector.panels[p.panel];
      const Outline& outline = outlines.emplace_back(p, panel, s0, crystal.size);
      claimed.emplace_back(&panel, outline.box);
      claim(outline, panel, stride, claims);
    }
  }
  for (const StillSpot& spot : spots) {
    const auto& [panel, area] =
        claimed.emplace_back(&detector.panels[spot.panel], spot.area.grown(1));
    for_each_pixel(area, *panel, stride, [&](int, int, size_t at) { claims[at] |= kNear; });
  }

  std::vector<std::vector<StillObservation>> observations;
  frame.visit([&](const auto* pixels) {
    PeakMeter meter(pixels, mask, claims);
    const Outline* outline = outlines.data();
    for (const PredictedCrystal& crystal : crystals) {
      auto& own = observations.emplace_back();
      for (const StillPrediction& p : crystal.predictions) {
        StillObservation o{.panel = static_cast<uint16_t>(p.panel),
                           .x = static_cast<float>(p.at.x),
                           .y = static_cast<float>(p.at.y),
                           .correction = static_cast<float>(p.correction)};
        o.set_hkl(p.hkl);
        if (meter.measure(*outline++, detector.panels[p.panel], o)) own.push_back(o);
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
