#include "harker/integrate/learn_profile.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/integrate/background.h"
#include "harker/integrate/learn_reference_profiles.h"
#include "harker/integrate/reference_spots.h"

namespace harker {
namespace {

// With fewer spots, the profile would be mostly their noise and their accidents.
constexpr size_t kMinReferenceSpots = 5;
// A reference spot needs this I / sigma, and so many background pixels, to show its shape.
constexpr double kMinReferenceIOverSigma = 4;
constexpr int kMinReferenceBackground = 10;
// A spot is whole if no pixel is lost within this squared radius, in standard deviations, which
// holds 92% of a Gaussian.
constexpr double kWholeRadiusSquared = 5;
// Past this I / sigma the spots differ from each other by more than their noise.
constexpr double kAmpleIOverSigma = 20;
// A frame with less of a spot than this adds only noise to its moments.
constexpr double kMinFractionForMoments = 0.05;
// A matching Gaussian has half its intensity under the moments' window; a stray has next to none.
constexpr double kMinWindowedFraction = 0.1;
// A shoebox's frames leave out at most this fraction of the rocking curve.
constexpr double kRockingLoss = 0.015;
// The shoeboxes had room if the learnt widths are under these multiples of the rough ones.
constexpr double kMaxSigmaRatio = 1.4, kMaxRockingRatio = 1.5;
// The largest standard deviation, in pixels, that reference spots are read with room for.
constexpr double kMaxSpotSigma = 12;
// Five parameters need no more spots than this, and each costs time in every trial.
constexpr size_t kMaxRockingSpots = 1500;
// A fraction that any frame may have by accident, so that one stray spot does not widen the curve.
constexpr double kStrayFraction = 1e-3;

// Sets the spot's background, intensity, fractions and weight, by summation.
void measure(ReferenceSpot& reference, const ProfileModel& model) {
  BackgroundSum background;
  std::vector<double> counts(reference.slices.size()), pixels(counts.size());
  std::vector<float> outside;
  bool is_whole = true;
  for (size_t k = 0; k < counts.size(); ++k) {
    const ReferenceSlice& slice = reference.slices[k];
    outside = slice.counts;
    const PeakRegion region = model.peak_region(reference.predicted, slice.position);
    region.for_each_pixel([&](int x, int y, float u, float v) {
      const float value = slice.at(x, y);
      if (std::isnan(value)) {
        is_whole = is_whole && u * u + v * v > kWholeRadiusSquared;
        return;
      }
      counts[k] += value;
      ++pixels[k];
      outside[(y - slice.area.y0) * slice.area.width() + x - slice.area.x0] = NAN;
    });
    std::erase_if(outside, [](float value) { return std::isnan(value); });
    background += robust_background(outside);
  }
  reference.background = background.mean();
  reference.intensity = 0;
  double variance = 1;
  for (size_t k = 0; k < counts.size(); ++k) {
    variance += std::max(counts[k], 0.0);
    counts[k] -= pixels[k] * reference.background;
    reference.intensity += counts[k];
  }
  const double i_over_sigma = reference.intensity / std::sqrt(variance);
  const bool usable = is_whole && background.count >= kMinReferenceBackground &&
                      i_over_sigma >= kMinReferenceIOverSigma;
  reference.weight = usable ? 1 / (1 / square(i_over_sigma) + 1 / square(kAmpleIOverSigma)) : 0;
  for (double& count : counts) count = usable ? count / reference.intensity : 0;
  reference.fractions = std::move(counts);
}

// Moments under a Gaussian window of the present shape, which keeps the background's noise out.
// The window halves a matching spot's offset and variance, so twice these is the next estimate.
void add_moments(const ReferenceSpot& reference, const ProfileModel& model,
                 std::vector<SpotShapeModel::Sample>& samples) {
  if (reference.weight <= 0) return;
  const Prediction& p = reference.predicted;
  SpotShape sum{0, 0, 0, 0, 0};
  double total = 0;
  for (size_t k = 0; k < reference.slices.size(); ++k) {
    if (reference.fractions[k] < kMinFractionForMoments) continue;
    const ReferenceSlice& slice = reference.slices[k];
    const PeakRegion region = model.peak_region(p, slice.position);
    region.for_each_pixel([&](int x, int y, float u, float v) {
      const double signal =
          (slice.at(x, y) - reference.background) * std::exp(-(u * u + v * v) / 2);
      if (std::isnan(signal)) return;
      const double dx = x + 0.5 - region.centre.x;
      const double dy = y + 0.5 - region.centre.y;
      total += signal;
      sum = {sum.x + signal * dx, sum.y + signal * dy, sum.xx + signal * dx * dx,
             sum.xy + signal * dx * dy, sum.yy + signal * dy * dy};
    });
  }
  const double windowed = total / reference.intensity;
  if (windowed < kMinWindowedFraction) return;
  const SpotShape now = model.shapes.at(p.impact.panel, model.shapes.position_of(p.s1));
  const double f = 2 / total;
  samples.push_back({p.impact.panel,
                     p.s1,
                     {now.x + f * sum.x, now.y + f * sum.y, f * sum.xx, f * sum.xy, f * sum.yy},
                     reference.weight * windowed});
}

void measure_all(std::vector<ReferenceSpot>& references, const ProfileModel& model) {
  parallel_each(references.size(), 64, [&](size_t i) { measure(references[i], model); });
  const auto usable = static_cast<size_t>(
      std::ranges::count_if(references, [](const ReferenceSpot& r) { return r.weight > 0; }));
  if (usable >= kMinReferenceSpots) return;
  throw NoResult("no_profile",
                 fmt::format("Only {} indexed spots are strong and whole, too few to learn their "
                             "shape from. Check that the model belongs to these frames and that "
                             "the gain is right (--gain), or use more frames.",
                             usable));
}

// The logarithm of the width at the median resolution; the fraction of its square that is due to
// the domains' size; and the weights of the Gaussians of width 1/2, 2 and 4 beside that of width 1.
using RockingParameters = std::array<double, 5>;
constexpr RockingParameters kFirstSteps{0.4, 0.3, 0.3, 0.15, 0.04};

class RockingFit {
 public:
  RockingFit(const Experiment& experiment, const std::vector<ReferenceSpot>& references)
      : experiment_(experiment) {
    std::vector<const ReferenceSpot*> usable;
    std::vector<double> spacings;
    for (const ReferenceSpot& reference : references) {
      if (reference.weight <= 0) continue;
      usable.push_back(&reference);
      spacings.push_back(reference.predicted.d);
    }
    for (const size_t i : spread_indices(usable.size(), kMaxRockingSpots)) {
      sample_.push_back(usable[i]);
    }
    typical_d_ = std::fmax(median(spacings), 0.1);
  }

  RockingCurve curve(const RockingParameters& p) const {
    const double width = std::exp(p[0]);
    const double total = 1 + p[2] + p[3] + p[4];
    return RockingCurve(width * std::sqrt(1 - p[1]), width * std::sqrt(p[1]) / typical_d_,
                        {p[2] / total, 1 / total, p[3] / total, p[4] / total});
  }

  // The multinomial log-likelihood, the sum of weight * observed fraction * log(partiality).
  double log_likelihood(const RockingParameters& parameters) const {
    const RockingCurve trial = curve(parameters);
    return ordered_sum(sample_.size(), 200, 0.0, [&](double& sum, size_t i) {
      const ReferenceSpot& reference = *sample_[i];
      const Prediction& p = reference.predicted;
      const double per_frame =
          experiment_.scan.width * std::abs(p.zeta) / trial.width(p.d, experiment_.beam);
      double total = 0, logs = 0;
      for (size_t k = 0; k < reference.slices.size(); ++k) {
        const double end = reference.slices[k].frame - p.z;
        const double fraction =
            trial.slice((end - 1) * per_frame, end * per_frame).partiality + kStrayFraction;
        total += fraction;
        logs += reference.fractions[k] * std::log(fraction);
      }
      sum += reference.weight * (logs - std::log(total));
    });
  }

 private:
  const Experiment& experiment_;
  std::vector<const ReferenceSpot*> sample_;
  double typical_d_ = 1;
};

// The maximum-likelihood rocking curve, given how the reference spots' intensities divide among
// their frames. The search starts from the rough width, in radians.
RockingCurve learn_rocking_curve(const Experiment& experiment,
                                 const std::vector<ReferenceSpot>& references, double rough_width) {
  const RockingFit fit(experiment, references);
  const double start = std::log(rough_width);
  const RockingParameters lowest{start - 2.5, 0, 0, 0, 0};
  const RockingParameters highest{start + 2.5, 1, 2, 1, 0.2};
  RockingParameters best{start, 0.1, 0, 0.1, 0};
  double likelihood = fit.log_likelihood(best);
  // A pattern search, which halves its steps when none helps. The likelihood is no sum of squares
  // and its parameters have bounds, so neither Gauss-Newton nor L-BFGS applies.
  double scale = 1;
  for (int round = 0; round < 40 && scale > 0.04; ++round) {
    const RockingParameters before = best;
    for (size_t k = 0; k < best.size(); ++k) {
      for (const double sign : {1.0, -1.0}) {
        RockingParameters trial = best;
        trial[k] = std::clamp(best[k] + sign * scale * kFirstSteps[k], lowest[k], highest[k]);
        const double value = trial == best ? likelihood : fit.log_likelihood(trial);
        if (value <= likelihood) continue;
        best = trial;
        likelihood = value;
        break;
      }
    }
    if (best == before) scale /= 2;
  }
  return fit.curve(best);
}

ProfileModel learn_from(const Experiment& experiment, std::vector<ReferenceSpot>& references,
                        const RoughWidths& widths) {
  std::vector<Vec3> rays;
  rays.reserve(references.size());
  for (const ReferenceSpot& reference : references) rays.push_back(reference.predicted.s1);
  ProfileModel model{.shapes = SpotShapeModel(experiment, rays, widths.pixels), .radius = 4};
  for (int pass = 0; pass < 6; ++pass) {
    if (pass % 3 == 0) measure_all(references, model);
    model.shapes.fit(ordered_collect<SpotShapeModel::Sample>(
        references.size(), 64,
        [&](auto& samples, size_t i) { add_moments(references[i], model, samples); }));
  }
  measure_all(references, model);
  learn_reference_profiles(references, model);
  model.curve = learn_rocking_curve(experiment, references, widths.rocking);
  model.cutoff = model.curve.half_range(kRockingLoss);
  return model;
}

RoughWidths typical_widths(const Experiment& experiment, const ProfileModel& model,
                           const std::vector<ReferenceSpot>& references) {
  std::vector<double> pixels, rocking;
  for (const ReferenceSpot& reference : references) {
    const Prediction& p = reference.predicted;
    const SpotShape shape = model.shapes.at(p.impact.panel, model.shapes.position_of(p.s1));
    pixels.push_back(std::sqrt(std::max(shape.xx, shape.yy)));
    rocking.push_back(model.curve.width(p.d, experiment.beam) * model.cutoff / 3);
  }
  return {median(pixels), median(rocking)};
}

}  // namespace

ProfileModel learn_profile(const Sweep& sweep, const SweepFrames& frames, const PixelMask& mask,
                           const Progress& progress) {
  const Experiment& experiment = sweep.experiment;
  RoughWidths widths = rough_widths(experiment, sweep.spots);
  for (int attempt = 0;; ++attempt) {
    std::vector<ReferenceSpot> references =
        read_reference_spots(sweep, frames, mask, widths, attempt == 0 ? progress : Progress());
    ProfileModel model = learn_from(experiment, references, widths);
    // The spots' many small blocks take a while to free, so that is done in parallel.
    parallel_each(references.size(), 256,
                  [&](size_t i) { references[i] = {references[i].predicted}; });
    // Spot finding sees only the tips of weak spots. If the learnt widths are well above its rough
    // ones, the spots were read in boxes too small, and are read again.
    const RoughWidths learnt = typical_widths(experiment, model, references);
    const bool had_room =
        learnt.pixels < kMaxSigmaRatio * widths.pixels &&
        learnt.rocking < kMaxRockingRatio * widths.rocking + 0.1 * experiment.scan.width;
    if (had_room || attempt == 2) return model;
    widths = {std::min(std::max(widths.pixels, learnt.pixels), kMaxSpotSigma),
              std::min(std::max(widths.rocking, learnt.rocking), experiment.scan.span())};
  }
}

SpotWidths gaussian_widths(const Experiment& experiment, const ProfileModel& model) {
  const Panel& panel = experiment.detector.panels.front();
  const SpotShape shape = model.shapes.at(0, {0, 0});
  const double d = 2 / experiment.detector.max_inverse_d(experiment.beam.s0());
  const double millimetres = std::sqrt((shape.xx + shape.yy) / 2) * panel.pixel_size.x;
  // Three of these widths reach as far as the learnt peak does.
  return {millimetres / panel.distance() * model.radius / 3,
          model.curve.width(d, experiment.beam) * model.cutoff / 3};
}

}  // namespace harker
