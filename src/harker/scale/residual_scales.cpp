#include "harker/scale/residual_scales.h"

#include <numeric>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// The nodes along each side of the detector's surface.
constexpr int kSurfaceNodes = 9;
// The halves agree if the covariance of their estimates is this many standard errors above zero.
constexpr double kMinAgreement = 4;
constexpr int kResidualCycles = 8;
constexpr double kResidualTolerance = 0.02;
// Huber's limit, in standard deviations.
constexpr double kResidualRobustSigmas = 3;

// Gives the parameters that act on an observation, with weights that add up to 1.
using ResidualDesign = std::function<void(const Observation&, std::vector<Term>&)>;

// For each parameter and each half of the sets, the log-likelihood's slope and curvature.
struct HalfScores {
  struct Score {
    double slope = 0, curvature = 0, bound = 0;
  };
  std::vector<std::array<Score, 2>> scores;
  std::vector<Term> terms;

  void operator+=(const HalfScores& other) {
    for (size_t k = 0; k < 2 * scores.size(); ++k) {
      const Score& more = other.scores[k / 2][k % 2];
      Score& own = scores[k / 2][k % 2];
      own = {own.slope + more.slope, own.curvature + more.curvature, own.bound + more.bound};
    }
  }

  void add(std::span<Observation> set, size_t half, const ErrorModel& errors,
           const ResidualDesign& design) {
    const Mean mean = errors.set_variances(set);
    if (mean.count < 2 || mean.value <= 0) return;
    for (const Observation& o : set) {
      if (o.is_outlier) continue;
      const double weight = square(mean.value) / o.variance * kResidualRobustSigmas /
                            std::max(std::abs(mean.deviation_of(o)), kResidualRobustSigmas);
      // The mean follows an observation in part, which lowers the curvature.
      const double free = 1 - 1 / (o.variance * mean.weight);
      design(o, terms);
      for (const auto [parameter, part] : terms) {
        Score& own = scores[parameter][half];
        own = {own.slope + part * weight * (o.scaled() / mean.value - 1),
               own.curvature + square(part) * weight * free, own.bound + part * weight};
      }
    }
  }
};

void shift_scales(std::span<Observation> observations, const ResidualDesign& design,
                  std::span<const double> shifts) {
  std::vector<Term> terms;
  for (Observation& o : observations) {
    design(o, terms);
    o.scale *= static_cast<float>(std::exp(dot(terms, shifts)));
  }
}

// Ridge regression, by steps that an upper bound on the curvature keeps from overshooting.
std::vector<double> fit_correction(size_t size, const ResidualDesign& design, ScaleFit::Sets sets,
                                   const ErrorModel& errors, std::span<Observation> all) {
  std::vector<double> values(size), shifts(size);
  double precision = 0;
  for (int cycle = 0; cycle < kResidualCycles; ++cycle) {
    const HalfScores sums =
        ordered_sum(sets.size(), 60 + size / 16, HalfScores{decltype(HalfScores::scores)(size)},
                    [&](HalfScores& own, size_t i) { own.add(sets[i], i % 2, errors, design); });
    if (cycle == 0) {
      double covariance = 0, information = 0;
      for (const auto& [a, b] : sums.scores) {
        covariance += a.slope * b.slope;
        information += a.curvature * b.curvature;
      }
      if (!(covariance > kMinAgreement * std::sqrt(information))) return {};
      precision = information / covariance;
    }
    for (size_t k = 0; k < size; ++k) {
      const auto& [a, b] = sums.scores[k];
      shifts[k] = std::clamp(
          (a.slope + b.slope - precision * values[k]) / (a.bound + b.bound + precision), -0.5, 0.5);
      values[k] += shifts[k];
    }
    parallel_each(sets.size(), 64, [&](size_t i) { shift_scales(sets[i], design, shifts); });
    // What is left is small beside the correction's own size, 1 / sqrt(precision).
    if (precision * std::inner_product(shifts.begin(), shifts.end(), shifts.begin(), 0.0) <
        kResidualTolerance * static_cast<double>(size)) {
      break;
    }
  }
  parallel_blocks(all.size(), 4096, [&](size_t begin, size_t end) {
    std::vector<Term> terms;
    for (Observation& o : all.subspan(begin, end - begin)) {
      design(o, terms);
      o.log_residual += static_cast<float>(dot(terms, values));
    }
  });
  return values;
}

// The frames of a reflection, by a Gaussian rocking curve over the width of its shoebox.
void frame_terms(const Prediction& p, const FrameRange& range, int first,
                 std::vector<Term>& terms) {
  const FrameRange own{std::max(p.frames.first, range.first), std::min(p.frames.last, range.last)};
  const double sigma = p.sigma_z > 0 ? p.sigma_z : std::max(own.count() - 1.0, 0.1) / 6;
  double below = normal_cdf((own.first - 1 - p.z) / sigma), total = 1e-9;
  for (int number = own.first; number <= own.last; ++number) {
    const double before = std::exchange(below, normal_cdf((number - p.z) / sigma));
    const double part = below - before;
    terms.push_back({first + number - range.first, part});
    total += part;
  }
  for (Term& term : terms) term.value /= total;
}

void surface_terms(const Rectangle& bounds, double x, double y, std::vector<Term>& terms) {
  const auto place = [](double at, int from, int length) {
    return std::clamp((at - from) / length, 0.0, 1 - 1e-9) * (kSurfaceNodes - 1);
  };
  const double u = place(x, bounds.x0, bounds.width()), v = place(y, bounds.y0, bounds.height());
  const int column = static_cast<int>(u), row = static_cast<int>(v);
  for (int corner = 0; corner < 4; ++corner) {
    const int i = column + corner % 2, j = row + corner / 2;
    terms.push_back({j * kSurfaceNodes + i, (1 - std::abs(u - i)) * (1 - std::abs(v - j))});
  }
}

Rectangle bounds_of(const Detector& detector) {
  Rectangle bounds = detector.panels.front().in_frame();
  for (const Panel& panel : detector.panels) bounds = bounds.joined(panel.in_frame());
  return bounds;
}

}  // namespace

ResidualScales fit_residual_scales(const std::vector<Sweep>& sweeps, ScaleFit::Sets sets,
                                   const ErrorModel& errors, std::span<Observation> all) {
  const Detector& detector = sweeps.front().experiment.detector;
  const Rectangle bounds = bounds_of(detector);
  std::vector<int> first_frames{0};
  std::vector<uint8_t> is_alike;
  for (const Sweep& sweep : sweeps) {
    const Experiment& own = sweep.experiment;
    first_frames.push_back(first_frames.back() + (own.has_geometry ? own.scan.frames.count() : 0));
    const Rectangle area = bounds_of(own.detector);
    is_alike.push_back(static_cast<uint8_t>(
        own.has_geometry && area.width() == bounds.width() && area.height() == bounds.height() &&
        own.detector.module_count() == detector.module_count()));
  }
  const auto predicted = [&](const Observation& o) -> const Prediction& {
    return sweeps[o.sweep].reflections[o.row].predicted;
  };
  const auto on_frames = [&](const Observation& o, std::vector<Term>& terms) {
    terms.clear();
    const Experiment& own = sweeps[o.sweep].experiment;
    if (own.has_geometry) frame_terms(predicted(o), own.scan.frames, first_frames[o.sweep], terms);
  };
  const auto on_modules = [&](const Observation& o, std::vector<Term>& terms) {
    terms.clear();
    if (is_alike[o.sweep] == 0) return;
    const Detector& own = sweeps[o.sweep].experiment.detector;
    const Impact& impact = predicted(o).impact;
    const int module = own.panels[impact.panel].module_at(impact.pixels);
    if (module >= 0) terms.push_back({own.first_module(impact.panel) + module, 1});
  };
  const auto on_surface = [&](const Observation& o, std::vector<Term>& terms) {
    terms.clear();
    if (is_alike[o.sweep] == 0) return;
    const Impact& impact = predicted(o).impact;
    const Panel& panel = sweeps[o.sweep].experiment.detector.panels[impact.panel];
    surface_terms(bounds, panel.frame_x + impact.pixels.x, panel.frame_y + impact.pixels.y, terms);
  };

  ResidualScales scales;
  const std::vector<double> frames =
      fit_correction(first_frames.back(), on_frames, sets, errors, all);
  for (size_t n = 0; n < sweeps.size() && !frames.empty(); ++n) {
    scales.frames.emplace_back(frames.begin() + first_frames[n],
                               frames.begin() + first_frames[n + 1]);
  }
  scales.modules = fit_correction(detector.module_count(), on_modules, sets, errors, all);
  scales.surface = fit_correction(square(kSurfaceNodes), on_surface, sets, errors, all);
  return scales;
}

}  // namespace harker
