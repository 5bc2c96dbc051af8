#include "harker/integrate/learn_profile.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/integrate/background.h"
#include "harker/integrate/learn_reference_profiles.h"
#include "harker/integrate/learn_rocking.h"
#include "harker/integrate/unsplit_references.h"

namespace harker {
namespace {

// With fewer spots, the profile would be mostly their noise and their accidents.
constexpr size_t kMinReferenceSpots = 5;
// A reference spot needs this I / sigma, and so many background pixels, to show its shape.
constexpr double kMinReferenceIOverSigma = 4;
constexpr int kMinReferenceBackground = 10;
// A slice is whole if no pixel is lost within this squared radius, in standard deviations, which
// holds 92% of a Gaussian.
constexpr double kWholeRadiusSquared = 5;
// Past this I / sigma the spots differ from each other by more than their noise.
constexpr double kAmpleIOverSigma = 20;
// A frame with less of a spot than this adds only noise to its moments.
constexpr double kMinFractionForMoments = 0.05;
// A matching Gaussian has half its intensity under the moments' window; a stray has next to none.
constexpr double kMinWindowedFraction = 0.1;
// The shoeboxes had room if the learnt widths are under these multiples of the rough ones.
constexpr double kMaxSigmaRatio = 1.4, kMaxRockingRatio = 1.5;
// The largest standard deviation, in pixels, that reference spots are read with room for.
constexpr double kMaxSpotSigma = 12;

// Sets the spot's background, intensity, fractions and weight, by summation.
void measure(ReferenceSpot& reference, const ProfileModel& model) {
  BackgroundSum background;
  std::vector<double> counts(reference.slices.size()), pixels(counts.size());
  std::vector<float> outside;
  const PeakRegion centred = model.peak_region(reference.predicted, {});
  for (size_t k = 0; k < counts.size(); ++k) {
    ReferenceSlice& slice = reference.slices[k];
    slice.is_whole = true;
    outside = slice.counts;
    const PeakRegion region = centred.moved(slice.position);
    region.for_each_pixel([&](int x, int y, float u, float v) {
      const float value = slice.at(x, y);
      if (std::isnan(value)) {
        slice.is_whole = slice.is_whole && u * u + v * v > kWholeRadiusSquared;
        return;
      }
      counts[k] += value;
      ++pixels[k];
      outside[(y - slice.area.y0) * slice.area.width() + x - slice.area.x0] = NAN;
    });
    if (!slice.is_whole) counts[k] = pixels[k] = 0;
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
  const Prediction& p = reference.predicted;
  const bool has_centre = std::ranges::any_of(reference.slices, [&](const ReferenceSlice& slice) {
    return slice.is_whole && std::abs(slice.frame - 0.5 - p.z) < 0.5 + p.sigma_z / 2;
  });
  const double i_over_sigma = reference.intensity / std::sqrt(variance);
  const bool usable = has_centre && background.count >= kMinReferenceBackground &&
                      i_over_sigma >= kMinReferenceIOverSigma;
  reference.weight = usable ? 1 / (1 / square(i_over_sigma) + 1 / square(kAmpleIOverSigma)) : 0;
  for (double& count : counts) count = usable ? count / reference.intensity : 0;
  reference.fractions = std::move(counts);
}

// Moments under a Gaussian window of the present shape, which keeps the background's noise out.
// The window halves a matching spot's offset and variance, so twice these is the next estimate.
void add_moments(const ReferenceSpot& reference, const ProfileModel& model, bool with_streaks,
                 std::vector<SpotShapeModel::Sample>& samples) {
  if (reference.weight <= 0) return;
  const Prediction& p = reference.predicted;
  SpotShape sum{0, 0, 0, 0, 0};
  double total = 0;
  const PeakRegion centred = model.peak_region(p, {});
  for (size_t k = 0; k < reference.slices.size(); ++k) {
    if (reference.fractions[k] < kMinFractionForMoments) continue;
    const ReferenceSlice& slice = reference.slices[k];
    const PeakRegion region = centred.moved(slice.position);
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
  const SpotShape now = model.shape_of(p);
  const double f = 2 / total;
  samples.push_back({p.impact.panel,
                     p.s1,
                     {now.x + f * sum.x, now.y + f * sum.y, f * sum.xx, f * sum.xy, f * sum.yy},
                     reference.weight * windowed,
                     with_streaks ? model.streaks_of(p) : SpotShapeModel::Streaks()});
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

// One cycle of the spots' shapes. Returns whether they have streaks.
bool fit_shapes(const std::vector<ReferenceSpot>& references, bool tries_streaks,
                ProfileModel& model) {
  const bool with_streaks = tries_streaks || model.shapes.has_streaks();
  const auto samples = ordered_collect<SpotShapeModel::Sample>(
      references.size(), 64,
      [&](auto& found, size_t i) { add_moments(references[i], model, with_streaks, found); });
  model.shapes.fit(samples);
  return with_streaks && model.shapes.fit_streaks(samples);
}

// Puts each slice where the learnt rocking curve and mosaic spread put its partial.
void place_slices(const Experiment& experiment, const ProfileModel& model,
                  std::vector<ReferenceSpot>& references) {
  const PartialPredictor partials(experiment, model.curve);
  parallel_each(references.size(), 128, [&](size_t i) {
    const Prediction p = model.with_width(references[i].predicted, experiment);
    const Pixels drift = model.mosaic.extra_drift(p);
    for (ReferenceSlice& slice : references[i].slices) {
      slice.position = drifted(partials.on_frame(p, slice.frame), p, drift).position;
    }
  });
}

ProfileModel learn_from(const Experiment& experiment, std::vector<ReferenceSpot>& references,
                        const RoughWidths& widths) {
  std::vector<Vec3> rays;
  rays.reserve(references.size());
  for (const ReferenceSpot& reference : references) rays.push_back(reference.predicted.s1);
  const bool is_split = !experiment.indexed_crystal().domains.empty();
  // The rough widths of a split crystal are those of its domains together.
  const double narrowing = is_split ? 0.7 : 1;
  ProfileModel model{.curve = RockingCurve(narrowing * widths.rocking),
                     .mosaic = {SpotResponses(experiment)},
                     .shapes = SpotShapeModel(experiment, rays, narrowing * widths.pixels),
                     .radius = 4};
  const auto fit_three_times = [&] {
    if (is_split) unsplit_references(experiment, model, references);
    measure_all(references, model);
    for (int pass = 0; pass < 3; ++pass) fit_shapes(references, false, model);
  };
  fit_three_times();
  if (is_split) learn_rocking(experiment, references, widths.rocking, false, model);
  fit_three_times();
  measure_all(references, model);
  learn_rocking(experiment, references, widths.rocking, true, model);
  if (model.mosaic.varies()) place_slices(experiment, model, references);
  if (fit_shapes(references, true, model) || is_split) {
    fit_three_times();
    measure_all(references, model);
    learn_rocking(experiment, references, widths.rocking, true, model);
    place_slices(experiment, model, references);
    fit_shapes(references, true, model);
  }
  learn_reference_profiles(references, model);
  return model;
}

RoughWidths typical_widths(const Experiment& experiment, const ProfileModel& model,
                           const std::vector<ReferenceSpot>& references) {
  std::vector<double> pixels, rocking;
  for (const ReferenceSpot& reference : references) {
    const Prediction& p = reference.predicted;
    const SpotShape shape = model.shape_of(p);
    pixels.push_back(std::sqrt(std::max(shape.xx, shape.yy)));
    rocking.push_back(model.curve.width(p.d, experiment.beam) * model.mosaic.width_factor(p) *
                      model.cutoff / 3);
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
