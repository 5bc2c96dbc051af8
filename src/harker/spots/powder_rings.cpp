#include "harker/spots/powder_rings.h"

#include <numeric>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr size_t kMaxSamples = 600'000;
// Below this 1/d, in 1/A, the beamstop's edge would pass for a ring.
constexpr double kInnermost = 0.1;
// A ring is this fraction above the background, and this many sigmas, in a bin of this many pixels.
constexpr double kMinExcess = 0.15, kMinRingSigmas = 7, kMinBinPixels = 30;
// Out to this 1/d a ring needs twice the excess: the tails of a large cell's strong spots can raise
// the background by a fifth.
constexpr double kCrowded = 0.18;
// A ring ends where it has fallen to this multiple of the background.
constexpr double kRingEdge = 1.02;

struct Bin {
  double sum = 0, count = 0;
  double mean() const { return sum / std::max(count, 1.0); }
};

struct RadialSums {
  std::vector<Bin> bins;
  void operator+=(const RadialSums& other) {
    for (size_t i = 0; i < bins.size(); ++i) {
      bins[i].sum += other.bins[i].sum;
      bins[i].count += other.bins[i].count;
    }
  }
};

class RingFinder {
 public:
  RingFinder(const Experiment& experiment, const PixelMask& mask)
      : experiment_(experiment), mask_(mask), first_(experiment.detector.panels.front()) {
    const double reach = experiment.detector.max_inverse_d(experiment.beam.s0());
    step_ = std::max(0.5 * first_.pixel_size.x / (first_.distance() * experiment.beam.wavelength),
                     reach / 20000);
    bins_.resize(static_cast<size_t>(reach / step_) + 4);
  }

  // The radial profile: the mean in each bin of 1/d, with Bragg spots clipped over four passes.
  void measure(const BackgroundSample& sample) {
    std::vector<uint32_t> places(sample.values.size(), UINT32_MAX);
    for_each_pixel(sample.stride, [&](size_t at, double position) {
      if (mask_.usable(at)) places[at / sample.stride] = static_cast<uint32_t>(position);
    });
    std::vector<double> cuts(bins_.size(), HUGE_VAL);
    for (int pass = 0; pass < 4; ++pass) {
      const auto add = [&](RadialSums& sums, size_t i) {
        if (places[i] >= bins_.size() || sample.values[i] > cuts[places[i]]) return;
        sums.bins[places[i]].sum += sample.values[i];
        sums.bins[places[i]].count += sample.exposures.empty() ? 1 : sample.exposures[i];
      };
      bins_ =
          ordered_sum(places.size(), 32768, RadialSums{std::vector<Bin>(bins_.size())}, add).bins;
      std::ranges::transform(bins_, cuts.begin(), [&](const Bin& bin) {
        return 1.5 * bin.mean() + 4 * std::sqrt(first_.gain * bin.mean()) + 3 * first_.gain;
      });
    }
  }

  PowderRings rings() {
    level_bins();
    PowderRings found;
    std::vector<float> profile(bins_.size(), 1);
    for (size_t i = std::max<size_t>(static_cast<size_t>(kInnermost / step_), 2);
         i + 2 < bins_.size(); ++i) {
      if (!is_raised(i)) continue;
      size_t first = i, last = i;
      while (first > 2 && profile[first - 1] == 1 && smooth_height(first - 1) > kRingEdge) --first;
      while (last + 3 < bins_.size() && smooth_height(last + 1) > kRingEdge) ++last;
      PowderRing ring{0, static_cast<double>(first) * step_, static_cast<double>(last + 1) * step_};
      for (size_t k = first; k <= last; ++k) {
        profile[k] = static_cast<float>(std::max(height(k), 1.0));
        if (smooth_height(k) > ring.height) {
          std::tie(ring.s, ring.height) =
              std::pair((static_cast<double>(k) + 0.5) * step_, smooth_height(k));
        }
      }
      found.rings.push_back(ring);
      i = last;
    }
    if (found.rings.empty()) return found;
    found.ring_background.assign(mask_.size(), 1);
    for_each_pixel(1, [&](size_t at, double position) {
      const double from_middle =
          std::clamp(position - 0.5, 0.0, static_cast<double>(profile.size() - 2));
      const auto below = static_cast<size_t>(from_middle);
      found.ring_background[at] =
          std::lerp(profile[below], profile[below + 1],
                    static_cast<float>(from_middle - std::floor(from_middle)));
    });
    return found;
  }

 private:
  // Calls visit(offset in the frame, 1/d in bins) from many threads.
  template <class Visit>
  void for_each_pixel(size_t stride, const Visit& visit) const {
    const Beam& beam = experiment_.beam;
    for (const Panel& panel : experiment_.detector.panels) {
      parallel_for(panel.height, [&](size_t y) {
        const size_t row = (y + panel.frame_y) * mask_.width() + panel.frame_x;
        for (size_t x = (stride - row % stride) % stride; std::cmp_less(x, panel.width);
             x += stride) {
          const Vec3 ray = panel
                               .position({(static_cast<double>(x) + 0.5) * panel.pixel_size.x,
                                          (static_cast<double>(y) + 0.5) * panel.pixel_size.y})
                               .unit();
          visit(row + x, (ray + beam.direction).length() / (beam.wavelength * step_));
        }
      });
    }
  }

  // The background under the rings is a running median, which follows any steady rise or fall.
  void level_bins() {
    constexpr double kHalfWindow = 0.014;  // in 1/A, and wider than a ring
    const auto reach = static_cast<size_t>(std::max(kHalfWindow / step_, 20.0));
    levels_.resize(bins_.size());
    parallel_for(bins_.size(), [&](size_t i) {
      std::vector<double> means{bins_[i].mean()};
      for (size_t k = 1; k <= std::min({reach, i, bins_.size() - 1 - i}); ++k) {
        if (std::min(bins_[i - k].count, bins_[i + k].count) >= kMinBinPixels / 3) {
          means.insert(means.end(), {bins_[i - k].mean(), bins_[i + k].mean()});
        }
      }
      levels_[i] = median(std::move(means));
    });
  }

  double height(size_t i) const {
    return levels_[i] > 0 && bins_[i].count > 0 ? bins_[i].mean() / levels_[i] : 1;
  }
  double smooth_height(size_t i) const {
    return (height(i - 1) + 2 * height(i) + height(i + 1)) / 4;
  }
  bool is_raised(size_t i) const {
    const double photons = 2.5 * bins_[i].count * levels_[i] / first_.gain;
    const double min_excess =
        static_cast<double>(i) * step_ < kCrowded ? 2 * kMinExcess : kMinExcess;
    return bins_[i].count >= kMinBinPixels &&
           smooth_height(i) - 1 > std::max(min_excess, kMinRingSigmas / std::sqrt(photons));
  }

  const Experiment& experiment_;
  const PixelMask& mask_;
  const Panel& first_;
  double step_ = 1;
  std::vector<Bin> bins_;
  std::vector<double> levels_;
};

}  // namespace

BackgroundSample::BackgroundSample(std::span<const uint32_t> summed, int width)
    : stride(summed.size() / kMaxSamples + 1) {
  // A stride with no factor in common with the width keeps the samples from lining up in columns.
  while (std::gcd(stride, width) > 1) ++stride;
  values.resize((summed.size() + stride - 1) / stride);
  parallel_each(values.size(), 8192, [&](size_t i) { values[i] = summed[i * stride]; });
}

PowderRings find_powder_rings(const Experiment& experiment, const BackgroundSample& sample,
                              const PixelMask& mask) {
  RingFinder finder(experiment, mask);
  finder.measure(sample);
  return finder.rings();
}

}  // namespace harker
