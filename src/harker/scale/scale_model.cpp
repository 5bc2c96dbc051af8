#include "harker/scale/scale_model.h"

#include <algorithm>
#include <utility>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

constexpr int kHighestDegree = 6;
constexpr double kScaleKnotDegrees = 5;
constexpr double kDecayKnotDegrees = 20;
constexpr double kObservationsPerKnot = 100;
// Over all sweeps; it bounds the size of the normal equations.
constexpr double kMostKnots = 600;

int harmonic_count(int degree) { return degree * (degree + 2); }

void append(const SplineBasis& spline, int first, double z, double factor,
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
          square(mean) / (square(mean) + o.raw.variance -
                          std::min(o.raw.variance, std::max(o.raw.value, 0.0F) * o.quantum));
      sums[o.sweep] += weight * o.raw.value / mean;
      counts[o.sweep] += weight;
    }
  }
  for (size_t n = 0; n < sweeps; ++n) sums[n] = std::log(std::max(sums[n] / counts[n], 1e-4));
  return sums;
}

// Standard deviations: of a spline's mean from a target, of its steps, and of its bends.
struct Stiffness {
  double level, step, bend;
};

void restrain_spline(int first, int count, double target, const Stiffness& stiffness,
                     Restraints& restraints) {
  const auto [level, step, bend] = stiffness;
  for (int i = first; i < first + count; ++i) {
    restraints.add({{i, 1}}, level * std::sqrt(count), target);
    if (i >= first + 1) restraints.add({{i - 1, -1}, {i, 1}}, step);
    if (i >= first + 2) restraints.add({{i - 2, 1}, {i - 1, -2}, {i, 1}}, bend);
  }
}

// Each sweep's number of observations, and their greatest 1/d^2.
struct Extents {
  std::vector<double> counts, reach;

  void add(size_t sweep, double count, double s2) {
    counts[sweep] += count;
    reach[sweep] = std::max(reach[sweep], s2);
  }
  void operator+=(const Extents& other) {
    for (size_t n = 0; n < counts.size(); ++n) add(n, other.counts[n], other.reach[n]);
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
  // Unrolled, the recurrence's factors are constants.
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
  const auto [counts, reach] = extents_of(sweeps.size(), observations);
  const std::vector<double> levels = wilson_levels(sweeps.size(), observations);
  for (size_t n = 0; n < sweeps.size(); ++n) {
    const Scan& scan = sweeps[n].experiment.scan;
    const double span = degrees(scan.span());
    const double most = std::min({counts[n] / kObservationsPerKnot, scan.frames.count() / 2.0,
                                  kMostKnots / static_cast<double>(sweeps.size())});
    const auto spline = [&](double spacing, double share) {
      return SplineBasis(scan.z_begin(), scan.z_end(),
                         static_cast<int>(std::min(std::ceil(span / spacing), most * share)));
    };
    Part part{spline(kScaleKnotDegrees, 1), spline(kDecayKnotDegrees, 0.25)};
    // A narrow wedge sees too little of the crystal to tell absorption from the rest.
    if (span >= 20 && counts[n] >= 500) part.degree = sweeps.size() <= 20 ? 4 : 2;
    part.first_scale = size_;
    part.first_decay = part.first_scale + part.scale.size();
    part.first_harmonic = part.first_decay + part.decay.size();
    size_ = part.first_harmonic + harmonic_count(part.degree);
    parts_.push_back(part);

    start_.resize(part.first_decay, levels[n]);
    start_.resize(size_);
    restrain_spline(part.first_scale, part.scale.size(), levels[n], {0.2, 0.2, 0.05}, restraints_);
    // B is restrained on the scale at which it matters for data of this resolution.
    const double b = 1 / reach[n];
    restrain_spline(part.first_decay, part.decay.size(), 0, {0.5 * b, 0.5 * b, 0.2 * b},
                    restraints_);
    for (int i = 0; i < harmonic_count(part.degree); ++i) {
      restraints_.add({{part.first_harmonic + i, 1}}, 0.04 / std::floor(std::sqrt(i + 1)));
    }
  }
}

void ScaleModel::terms_of(const Observation& o, std::vector<Term>& terms) const {
  const Part& part = parts_[o.sweep];
  terms.clear();
  append(part.scale, part.first_scale, o.z, 1, terms);
  append(part.decay, part.first_decay, o.z, -o.s2 / 2, terms);
  const auto harmonics = spherical_harmonics({o.ray[0], o.ray[1], o.ray[2]}, part.degree);
  const size_t first = terms.size();
  terms.resize(first + harmonic_count(part.degree));
  for (int i = 0; i < harmonic_count(part.degree); ++i) {
    terms[first + i] = {part.first_harmonic + i, harmonics[i]};
  }
}

void ScaleModel::normalise(std::span<double> parameters) const {
  double sum = 0, count = 0, least_b = 1e9;
  for (const Part& part : parts_) {
    for (int i = part.first_scale; i < part.first_decay; ++i, ++count) sum += parameters[i];
    // A quadratic spline passes through the means of neighbouring coefficients.
    for (int i = part.first_decay; i < part.first_harmonic; ++i) {
      const int next = part.decay.size() == 1 ? i : i + 1;
      if (next < part.first_harmonic) {
        least_b = std::min(least_b, (parameters[i] + parameters[next]) / 2);
      }
    }
  }
  for (const Part& part : parts_) {
    for (int i = part.first_scale; i < part.first_decay; ++i) parameters[i] -= sum / count;
    for (int i = part.first_decay; i < part.first_harmonic; ++i) parameters[i] -= least_b;
  }
}

double ScaleModel::log_scale_at(std::span<const double> parameters, size_t sweep, double z) const {
  std::vector<Term> terms;
  append(parts_[sweep].scale, parts_[sweep].first_scale, z, 1, terms);
  return dot(terms, parameters);
}

double ScaleModel::b_at(std::span<const double> parameters, size_t sweep, double z) const {
  std::vector<Term> terms;
  append(parts_[sweep].decay, parts_[sweep].first_decay, z, 1, terms);
  return dot(terms, parameters);
}

}  // namespace harker
