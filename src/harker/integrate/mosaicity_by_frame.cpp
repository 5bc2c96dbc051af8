#include "harker/integrate/mosaicity_by_frame.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/predict/diffraction.h"
#include "harker/refine/residual.h"

namespace harker {
namespace {

constexpr size_t kSpotsPerPoint = 120, kMaxMosaicityPoints = 30;
// The widths that are tried, in equal ratios about the typical one.
constexpr int kTrials = 17;
constexpr double kLogStep = 0.25;
using Likelihoods = std::array<double, kTrials>;

void add_spot(const Experiment& experiment, const Spot& spot, double typical, Likelihoods& sums) {
  const auto predicted = predict_spot(experiment, spot);
  if (!predicted) return;
  const double zeta = std::abs(zeta_of(experiment.beam.s0() + predicted->r,
                                       experiment.goniometer.axis, experiment.beam.s0()));
  std::vector<double> fractions(spot.box.z1 - spot.box.z0);
  for (const SpotPixel& pixel : spot.pixels) {
    if (pixel.z >= spot.box.z0 && pixel.z < spot.box.z1) {
      fractions[pixel.z - spot.box.z0] += pixel.value / spot.intensity;
    }
  }
  for (int trial = 0; trial < kTrials; ++trial) {
    const double per_frame = zeta * experiment.scan.width /
                             (typical * std::exp((trial - 0.5 * (kTrials - 1)) * kLogStep));
    double edge = (spot.box.z0 - experiment.scan.z_at(predicted->angle)) * per_frame;
    for (const double fraction : fractions) {
      sums[trial] += fraction * std::log(normal_cdf(edge + per_frame) - normal_cdf(edge) + 1e-3);
      edge += per_frame;
    }
  }
}

// The maximum's position, in trials, from a parabola through the best trial and its neighbours. The
// likelihoods are summed spot by spot on a fixed grid, so there is no function to search.
double best_trial(const Likelihoods& sums) {
  const auto i = std::max_element(sums.begin() + 1, sums.end() - 1) - sums.begin();
  const double bend = 2 * sums[i] - sums[i - 1] - sums[i + 1];
  return static_cast<double>(i) +
         (bend > 0 ? std::clamp((sums[i + 1] - sums[i - 1]) / (2 * bend), -1.0, 1.0) : 0);
}

}  // namespace

std::vector<MosaicityPoint> mosaicity_by_frame(const Sweep& sweep, double typical) {
  const Scan& scan = sweep.experiment.scan;
  std::vector<const Spot*> spots;
  for (const Spot& spot : sweep.spots) {
    if (spot.is_indexed() && !spot.is_outlier && !spot.pixels.empty() && spot.intensity > 0) {
      spots.push_back(&spot);
    }
  }
  std::ranges::stable_sort(spots, {}, &Spot::z);
  const size_t count = std::min({spots.size() / (2 * kSpotsPerPoint), kMaxMosaicityPoints,
                                 static_cast<size_t>(scan.frames.count())});
  std::vector<MosaicityPoint> points(count);
  std::vector<double> trials(count);
  parallel_for(count, [&](size_t n) {
    const auto part = std::span(spots).subspan(n * spots.size() / count, spots.size() / count);
    points[n].z = part[part.size() / 2]->z;
    // The strongest spots lose the smallest fraction to the spot finder's threshold.
    std::ranges::stable_sort(part, std::greater(), &Spot::intensity);
    Likelihoods sums{};
    for (const Spot* spot : part.first(std::max(kSpotsPerPoint, part.size() / 10))) {
      add_spot(sweep.experiment, *spot, typical, sums);
    }
    trials[n] = best_trial(sums);
  });
  const double usual = median(trials);
  for (size_t n = 0; n < count; ++n) {
    points[n].mosaicity = typical * std::exp((trials[n] - usual) * kLogStep);
  }
  return points;
}

}  // namespace harker
