#include "harker/integrate/frame_conditions.h"

#include "harker/core/least_squares.h"
#include "harker/core/parallel.h"
#include "harker/core/spline.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// The background also follows the solvent in the beam, which changes slowly as the crystal turns.
// That trend is taken out by a spline that is no finer than the one of the scale.
constexpr double kTrendSpacing = radians(5), kMinTrendFrames = 20;
// A step in flux of this size between frames shifts a weak profile fit by a tenth of its sigma.
constexpr double kUpsettingStep = 0.2;
// A frame with less of its neighbours' background holds next to nothing of the crystal.
constexpr double kMinFlux = 0.15;
// An outlier frame's tiles are off by this fraction, beyond noise, and by this many times
// as much as those of the frames around it.
constexpr double kMinUnlikeness = 0.5, kMinOverNeighbors = 4;
constexpr size_t kNeighborFrames = 5, kMinTilesToJudge = 14;

std::vector<double> detrended_flux(const Scan& scan, const BackgroundFit& fit) {
  const size_t count = fit.level.size();
  const SplineBasis spline(
      0, static_cast<double>(count),
      static_cast<int>(std::min(
          {scan.span() / kTrendSpacing, static_cast<double>(count) / kMinTrendFrames, 200.0})));
  const double usual =
      median_of(fit.level, [](double x) { return x > 0 ? std::log(x) : kNotMeasured; });
  std::vector<double> trend(spline.size(), usual), residuals(count);
  double spread = 1;
  for (int cycle = 0; cycle < 6; ++cycle) {
    for (size_t i = 0; i < count; ++i) {
      residuals[i] = fit.level[i] > 0 ? std::log(fit.level[i]) -
                                            spline.value_at(static_cast<double>(i) + 0.5, trend)
                                      : kNotMeasured;
    }
    spread = kSigmaPerMad * median_of(residuals, [](double r) { return std::abs(r); }) + 1e-3;
    if (cycle == 5 || std::isnan(spread)) break;
    NormalEquations equations(spline.size());
    for (size_t i = 0; i < count; ++i) {
      if (std::isnan(residuals[i])) continue;
      const SplineBasis::Weights at = spline.at(static_cast<double>(i) + 0.5);
      std::vector<Term> row(at.count);
      for (int k = 0; k < at.count; ++k) row[k] = {at.first + k, at.value[k]};
      equations.add(row, residuals[i], 1 / (square(2 * spread) + square(residuals[i])));
    }
    for (int k = 0; k < spline.size(); ++k) equations.restrain(k, 0, 1);
    const auto shifts = equations.solve().value_or(std::vector<double>(trend.size()));
    std::ranges::transform(trend, shifts, trend.begin(), std::plus());
  }
  // Wiener's filter shrinks what noise could have given, and leaves the clear dips whole.
  // The beam's jitter shows from one frame to the next, which what is left of the trend does not.
  std::vector<double> steps(count);
  std::adjacent_difference(residuals.begin(), residuals.end(), steps.begin());
  const double step = kSigmaPerMad * median_of(steps, [](double s) { return std::abs(s); });
  const double jitter = std::fmax(square(step) / 2 - square(median(fit.error)), 0.0);
  std::vector<double> flux(count, 1);
  for (size_t i = 0; i < count; ++i) {
    if (std::isnan(residuals[i])) continue;
    const double noise = square(fit.error[i]);
    const double signal = std::max(jitter, square(residuals[i]) - 9 * noise);
    flux[i] = std::exp(residuals[i] * signal / (signal + noise));
  }
  return flux;
}

// The relative deviation from the pattern that 15% of a frame's tiles exceed, less their noise.
double unlikeness(const BackgroundTiles& tiles, int number, const BackgroundFit& fit,
                  const MovingShadow& shadow) {
  const std::span<const TileCounts> cells = tiles.on(number);
  const double level = fit.level[number - tiles.frames().first];
  std::vector<double> deviations;
  for (size_t tile = 0; tile < cells.size(); ++tile) {
    const double expected = cells[tile].pixels * fit.pattern[tile] * level;
    const double larger = std::max<double>(expected, cells[tile].counts) + 1;
    if (cells[tile].pixels * fit.pattern[tile] <= 0 ||
        shadow.touches(number, tiles.grid().area_of(tile))) {
      continue;
    }
    deviations.push_back((std::abs(cells[tile].counts - expected) - 1.44 * std::sqrt(larger)) /
                         larger);
  }
  return deviations.size() < kMinTilesToJudge ? kNotMeasured
                                              : quantile(std::move(deviations), 0.85);
}

std::vector<int> find_outlier_frames(const BackgroundTiles& tiles, const BackgroundFit& fit,
                                     const MovingShadow& shadow) {
  const int first = tiles.frames().first;
  std::vector<double> scores(fit.level.size());
  parallel_each(scores.size(), 16, [&](size_t i) {
    scores[i] = unlikeness(tiles, first + static_cast<int>(i), fit, shadow);
  });
  const bool has_precise_levels = median(fit.error) < kMinFlux;
  std::vector<int> outliers;
  for (size_t i = 0; i < scores.size(); ++i) {
    const size_t from = i - std::min(i, kNeighborFrames);
    const auto around = [&](std::span<const double> values) {
      return median_of(
          values.subspan(from, std::min(i + kNeighborFrames + 1, values.size()) - from),
          std::identity());
    };
    const double flux = fit.level[i] / around(fit.level);
    // A dip of the beam leaves the pattern as it was, so with one a far smaller change counts.
    const double limit = flux < 0.5 || flux > 2 ? kMinUnlikeness / 4 : kMinUnlikeness;
    const bool is_unlike = scores[i] > std::fmax(limit, kMinOverNeighbors * around(scores));
    const bool is_unlit = has_precise_levels && std::isfinite(scores[i]) && flux < kMinFlux;
    if (is_unlike || is_unlit) outliers.push_back(first + static_cast<int>(i));
  }
  return outliers;
}

}  // namespace

bool FrameConditions::loses(int number, const Panel& panel, const ShoeboxSlice& slice) const {
  return std::ranges::binary_search(outlier_frames, number) ||
         shadow.touches(
             number,
             slice.peak.grown(2).within(panel.bounds()).moved(panel.frame_x, panel.frame_y));
}

bool FrameConditions::upset_profiles() const {
  const auto is_step = [](double a, double b) {
    return std::abs(std::log(a / b)) > kUpsettingStep;
  };
  return !shadow.empty() || !outlier_frames.empty() ||
         std::ranges::adjacent_find(flux, is_step) != flux.end();
}

FrameConditions assess_frames(const Experiment& experiment, const SweepFrames& frames,
                              const PixelMask& mask, const BackgroundTiles& shoeboxes,
                              const BackgroundFit& fit) {
  FrameConditions conditions{experiment.scan.frames.first, detrended_flux(experiment.scan, fit),
                             find_moving_shadow(experiment, frames, mask, shoeboxes, fit)};
  conditions.outlier_frames = find_outlier_frames(shoeboxes, fit, conditions.shadow);
  for (const int number : conditions.outlier_frames) {
    conditions.flux[number - conditions.first_frame] = 1;
  }
  return conditions;
}

}  // namespace harker
