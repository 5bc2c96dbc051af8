#include "harker/scale/scale_model.h"

#include <algorithm>
#include <utility>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

constexpr int kHighestDegree = 6;
// The scale follows the illuminated volume and the beam; B follows the dose, more slowly.
constexpr double kScaleKnotDegrees = 5, kDecayKnotDegrees = 20;
// One of several sweeps has a constant in place of a spline if it spans less of an interval.
constexpr double kMinVaryingFraction = 0.15;
// Sparse data get fewer knots, so that the splines cannot follow the noise.
constexpr double kObservationsPerKnot = 100;
// A sweep's scale knots are capped, to bound the size of its block of the normal equations.
constexpr double kMaxKnots = 600;
// With fewer degrees or observations, absorption cannot be told from the scale, and is not fitted.
constexpr double kMinAbsorptionDegrees = 20, kMinAbsorptionObservations = 500;

int harmonic_count(int degree) { return degree * (degree + 2); }

void append_spline(const SplineBasis& spline, int first, double z, double factor,
                   std::vector<Term>& terms) {
  const SplineBasis::Weights weights = spline.at(z);
  for (int k = 0; k < weights.count; ++k) {
    terms.push_back({first + weights.first + k, weights.value[k] * factor});
  }
}

// The logarithm of each sweep's mean intensity, against all the sweeps' at the same resolution.
std::vector<double> wilson_levels(size_t sweeps, std::span<const Observation> observations) {
  std::vector<double> sums(sweeps, 1), counts(sweeps, 1);
  if (sweeps > 1) {
    std::vector<ResolutionTrend::Point> points;
    for (const size_t i : spread_indices(observations.size(), 40000)) {
      points.push_back(
          {observations[i].s2, observations[i].raw.value, std::sqrt(observations[i].raw.variance)});
    }
    const ResolutionTrend trend(points);
    for (const Observation& o : observations) {
      const double mean = trend.at(o.s2);
      const double weight =
          square(mean) /
          (square(mean) + o.raw.variance -
           std::min(o.raw.variance, std::max(o.raw.value, 0.0F) * o.variance_per_count));
      sums[o.sweep] += weight * o.raw.value / mean;
      counts[o.sweep] += weight;
    }
  }
  for (size_t n = 0; n < sweeps; ++n) sums[n] = std::log(std::max(sums[n] / counts[n], 1e-4));
  return sums;
}

// The sigmas of a spline's restraints: on its mean, and on its first and second differences.
struct SplineSigmas {
  double level, step, bend;
};

void restrain_spline(int first, int count, double target, const SplineSigmas& sigmas,
                     Restraints& restraints) {
  const auto [level, step, bend] = sigmas;
  for (int i = first; i < first + count; ++i) {
    restraints.add({{i, 1}}, level * std::sqrt(count), target);
    if (i >= first + 1) restraints.add({{i - 1, -1}, {i, 1}}, step);
    if (i >= first + 2) restraints.add({{i - 2, 1}, {i - 1, -2}, {i, 1}}, bend);
  }
}

// Each sweep's number of observations, and their greatest 1/d^2.
struct Extents {
  std::vector<double> counts, max_s2;

  void add(size_t sweep, double count, double s2) {
    counts[sweep] += count;
    max_s2[sweep] = std::max(max_s2[sweep], s2);
  }
  void operator+=(const Extents& other) {
    for (size_t n = 0; n < counts.size(); ++n) add(n, other.counts[n], other.max_s2[n]);
  }
};

Extents extents_of(size_t sweeps, std::span<const Observation> observations) {
  const Extents none{std::vector<double>(sweeps), std::vector<double>(sweeps, 1e-3)};
  return ordered_sum(observations.size(), 8192, none, [&](Extents& sum, size_t i) {
    sum.add(observations[i].sweep, 1, observations[i].s2);
  });
}

}  // namespace

std::array<double, 48> spherical_harmonics(const Vec3& direction, int degree) {
  static const auto kNorms = [] {
    std::array<std::array<double, kHighestDegree + 1>, kHighestDegree + 1> norms{};
    for (int l = 0; l <= kHighestDegree; ++l) {
      for (int m = 0; m <= l; ++m) {
        norms[l][m] = std::sqrt((2 * l + 1) * (m > 0 ? 2 : 1) * std::tgamma(l - m + 1) /
                                std::tgamma(l + m + 1));
      }
    }
    return norms;
  }();
  std::array<double, 48> values{};
  // (x + iy)^m holds sin^m(theta), so the Legendre recurrence runs without it.
  double cosine = 1, sine = 0, diagonal = 1;
  // Unrolling makes the recurrence's factors constants.
#pragma GCC unroll 7
  for (int m = 0; m <= kHighestDegree; ++m) {
    double before = 0, legendre = diagonal;
#pragma GCC unroll 7
    for (int l = m; l <= kHighestDegree; ++l) {
      if (l > degree) break;
      if (l > 0) values[l * l - 1 + l + m] = kNorms[l][m] * legendre * cosine;
      if (m > 0) values[l * l - 1 + l - m] = kNorms[l][m] * legendre * sine;
      before = std::exchange(legendre, (2.0 * l + 1) / (l + 1 - m) * direction.z * legendre -
                                           1.0 * (l + m) / (l + 1 - m) * before);
    }
    diagonal *= 2 * m + 1;
    sine = direction.y * std::exchange(cosine, cosine * direction.x - sine * direction.y) +
           sine * direction.x;
  }
  return values;
}

ScaleModel::ScaleModel(const std::vector<Sweep>& sweeps,
                       std::span<const Observation> observations) {
  const auto [counts, max_s2] = extents_of(sweeps.size(), observations);
  const std::vector<double> levels = wilson_levels(sweeps.size(), observations);
  for (size_t n = 0; n < sweeps.size(); ++n) {
    const Scan& scan = sweeps[n].experiment.scan;
    const double span = degrees(scan.span());
    const double max_intervals =
        std::min({counts[n] / kObservationsPerKnot, scan.frames.count() / 2.0, kMaxKnots});
    const auto spline = [&](double spacing, double fraction) {
      if (span < kMinVaryingFraction * spacing && sweeps.size() > 1) return SplineBasis();
      return SplineBasis(
          scan.z_begin(), scan.z_end(),
          static_cast<int>(std::min(std::ceil(span / spacing), max_intervals * fraction)));
    };
    SweepModel own{spline(kScaleKnotDegrees, 1), spline(kDecayKnotDegrees, 0.25)};
    if (span >= kMinAbsorptionDegrees && counts[n] >= kMinAbsorptionObservations) {
      own.degree = sweeps.size() <= 20 ? 4 : 2;
    }
    own.first_scale = size();
    own.first_decay = own.first_scale + own.scale.size();
    own.first_harmonic = own.first_decay + own.decay.size();
    sweeps_.push_back(own);

    start_.resize(own.first_decay, levels[n]);
    start_.resize(own.first_harmonic + harmonic_count(own.degree));
    restrain_spline(own.first_scale, own.scale.size(), levels[n], {0.2, 0.2, 0.05}, restraints_);
    // B is restrained on the scale at which it matters for data of this resolution.
    const double b = 1 / max_s2[n];
    restrain_spline(own.first_decay, own.decay.size(), 0, {0.5 * b, 0.5 * b, 0.2 * b}, restraints_);
    for (int i = 0; i < harmonic_count(own.degree); ++i) {
      restraints_.add({{own.first_harmonic + i, 1}}, 0.04 / std::floor(std::sqrt(i + 1)));
    }
    start_.push_back(1);
    restraints_.add({{own.flux_power(), 1}}, 0.5, 1);
    // An error of a tenth of the rocking width in an end's angle gives 0.16 here.
    for (const int end : {1, 2}) {
      start_.push_back(0);
      restraints_.add({{own.flux_power() + end, 1}}, 0.15);
    }
  }
}

std::vector<int> ScaleModel::sweep_firsts() const {
  std::vector<int> firsts(sweeps_.size() + 1, size());
  std::ranges::transform(sweeps_, firsts.begin(), &SweepModel::first_scale);
  return firsts;
}

void ScaleModel::derivatives(const Observation& o, std::vector<Term>& terms) const {
  const SweepModel& own = sweeps_[o.sweep];
  terms.clear();
  append_spline(own.scale, own.first_scale, o.z, 1, terms);
  append_spline(own.decay, own.first_decay, o.z, -o.s2 / 2, terms);
  const auto harmonics = spherical_harmonics({o.ray[0], o.ray[1], o.ray[2]}, own.degree);
  const size_t first = terms.size();
  terms.resize(first + harmonic_count(own.degree));
  for (int i = 0; i < harmonic_count(own.degree); ++i) {
    terms[first + i] = {own.first_harmonic + i, harmonics[i]};
  }
  terms.push_back({own.flux_power(), o.log_flux});
  if (o.cut != 0) terms.push_back({own.flux_power() + (o.cut < 0 ? 1 : 2), o.cut});
}

void ScaleModel::normalise(std::span<double> parameters) const {
  double sum = 0, count = 0, min_b = 1e9;
  for (const SweepModel& own : sweeps_) {
    for (int i = own.first_scale; i < own.first_decay; ++i, ++count) sum += parameters[i];
    // A quadratic spline passes through the means of neighbouring coefficients.
    for (int i = own.first_decay; i < own.first_harmonic; ++i) {
      const int next = own.decay.size() == 1 ? i : i + 1;
      if (next < own.first_harmonic) {
        min_b = std::min(min_b, (parameters[i] + parameters[next]) / 2);
      }
    }
  }
  for (const SweepModel& own : sweeps_) {
    for (int i = own.first_scale; i < own.first_decay; ++i) parameters[i] -= sum / count;
    for (int i = own.first_decay; i < own.first_harmonic; ++i) parameters[i] -= min_b;
  }
}

std::pair<double, double> ScaleModel::scale_and_b(std::span<const double> parameters, size_t sweep,
                                                  double z) const {
  const SweepModel& own = sweeps_[sweep];
  return {std::exp(own.scale.value_at(z, parameters.subspan(own.first_scale))),
          own.decay.value_at(z, parameters.subspan(own.first_decay))};
}

}  // namespace harker
