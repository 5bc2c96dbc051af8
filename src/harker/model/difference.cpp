#include "harker/model/difference.h"

#include <fmt/core.h>

#include <unordered_map>

#include "harker/core/error.h"
#include "harker/core/least_squares.h"
#include "harker/core/spline.h"
#include "harker/crystal/lattice.h"

namespace harker {
namespace {

constexpr size_t kMinSharedAmplitudes = 100;
// The scale's spline over resolution has an interval for so many reflections, up to a limit; and
// the differences' variance is estimated in shells of so many.
constexpr size_t kRowsPerInterval = 1000, kMaxScaleIntervals = 8, kRowsPerShell = 400;
// A difference beyond so many of its expected r.m.s. is more likely a fault than a signal, and its
// weight falls as its square.
constexpr double kCredibleDifference = 3.5;
// Noise is never taken to explain more than this part of a shell's differences, since sigmas that
// are too large would otherwise blank the map.
constexpr double kMaxNoiseFraction = 0.9;

struct SharedRow {
  const Amplitude* reference = nullptr;
  // The r.m.s. amplitude that the reference has at this resolution and epsilon.
  double typical = 1;
  Measured amplitude;

  double difference() const { return amplitude.value - reference->f; }
  double noise() const { return square(amplitude.sigma) + square(reference->sigma); }
};

// A file without sigmas has 0.
double finite_or_zero(double sigma) { return std::isfinite(sigma) ? sigma : 0; }

std::vector<SharedRow> shared_rows(const MergedData& data, const BasisChange& change,
                                   const Observed& reference,
                                   std::span<const double> mean_squares) {
  const LaueGroup& laue = reference.crystal.group().laue_group();
  std::unordered_map<uint64_t, Measured> amplitudes;
  for (const MergedReflection& r : data.reflections) {
    const auto hkl = change.apply(r.hkl);
    if (!hkl || !std::isfinite(r.amplitude.value)) continue;
    amplitudes[laue.representative(*hkl).key()] = {r.amplitude.value,
                                                   finite_or_zero(r.amplitude.sigma)};
  }
  std::vector<SharedRow> rows;
  for (size_t i = 0; i < reference.rows.size(); ++i) {
    const auto found = amplitudes.find(laue.representative(reference.rows[i].hkl).key());
    if (found == amplitudes.end()) continue;
    rows.push_back({&reference.rows[i], std::sqrt(mean_squares[i]), found->second});
  }
  return rows;
}

// ln(k) is a spline in 1/d^2 plus a traceless quadratic form. The residuals are of the geometric
// mean's size, which treats both sets alike: a regression of one on the other would shrink it.
void scale_to_reference(std::vector<SharedRow>& rows) {
  const double s2_max = rows.back().reference->s2;
  const SplineBasis spline(
      rows.front().reference->s2, s2_max + 1e-9,
      static_cast<int>(std::min(rows.size() / kRowsPerInterval + 1, kMaxScaleIntervals)));
  const int size = spline.size();
  const auto terms_of = [&](const SharedRow& row) {
    const Vec3 s = row.reference->s / std::sqrt(s2_max);
    const SplineBasis::Weights w = spline.at(row.reference->s2);
    return std::array<Term, 8>{{{w.first, w.value[0]},
                                {w.first + 1, w.value[1]},
                                {w.first + 2, w.value[2]},
                                {size, s.x * s.x - s.z * s.z},
                                {size + 1, s.y * s.y - s.z * s.z},
                                {size + 2, s.x * s.y},
                                {size + 3, s.x * s.z},
                                {size + 4, s.y * s.z}}};
  };
  const double start =
      median_of(rows, [](const SharedRow& r) { return r.reference->f / r.amplitude.value; });
  for (SharedRow& row : rows) {
    row.amplitude = {row.amplitude.value * start, row.amplitude.sigma * start};
  }
  for (int cycle = 0; cycle < 8; ++cycle) {
    NormalEquations equations(size + 5);
    for (int i = 0; i < size + 5; ++i) equations.restrain(i, 0, 1);
    for (const SharedRow& row : rows) {
      const double middle = (row.amplitude.value + row.reference->f) / 2;
      if (!(middle > 0)) continue;
      const double variance = row.noise() + square(0.2 * row.typical);
      equations.add(terms_of(row), -row.difference() / middle,
                    square(middle) / (variance + square(row.difference()) / 9));
    }
    const auto shifts = equations.solve();
    if (!shifts) return;
    for (SharedRow& row : rows) {
      const double factor = std::exp(dot(terms_of(row), *shifts));
      row.amplitude = {row.amplitude.value * factor, row.amplitude.sigma * factor};
    }
  }
}

Isomorphism compared(std::span<const SharedRow> rows) {
  Correlation correlation;
  double differences = 0, amplitudes = 0, weights = 0, noise = 0, sum = 0, squares = 0;
  for (const SharedRow& row : rows) {
    differences += std::abs(row.difference());
    amplitudes += row.reference->f;
    const double own = row.amplitude.value / row.typical, other = row.reference->f / row.typical;
    const double variance = row.noise() / (2 * square(row.typical)), weight = 1 / (variance + 0.02);
    correlation.add(own, other, weight);
    weights += weight;
    noise += weight * variance;
    sum += weight * (own + other) / 2;
    squares += weight * (square(own) + square(other)) / 2;
  }
  const double signal = std::max(1 - noise / (squares - square(sum) / weights), 0.5);
  return {.reflections = rows.size(),
          .r_iso = differences / amplitudes,
          .cc = std::min(correlation.value() / signal, 1.0)};
}

double cell_change(const Cell& from, const Cell& to) {
  double largest = 0;
  for (const Miller& uvw : indices_within(1)) {
    if (uvw.dot(uvw) > 2) continue;
    const auto length = [&](const Cell& cell) {
      return (cell.real_basis().transposed() * uvw.real()).length();
    };
    largest = std::max(largest, std::abs(length(to) - length(from)));
  }
  return largest;
}

// One change for each indexing in which the data have the reference's cell and at least its
// symmetry. The data's own comes first, if it is among them.
std::vector<BasisChange> indexings_like(const MergedData& data, const UnitCell& reference) {
  const BasisChange reduce = to_reduced(data.cell, data.group);
  const LaueGroup& laue = reference.group().laue_group();
  std::vector<BasisChange> all, distinct;
  for (const BasisChange& change : matching_bases(reduce.apply(data.cell), reference.cell(),
                                                  reference.group(), kKnownCellTolerance)) {
    all.push_back(change * reduce);
  }
  std::ranges::stable_partition(all, [](const BasisChange& c) { return c == BasisChange(); });
  for (const BasisChange& change : all) {
    const auto is_same = [&](const BasisChange& other) {
      return laue.contains(change * other.inverse());
    };
    if (data.group.laue_group().in_basis(change) == laue &&
        std::ranges::none_of(distinct, is_same)) {
      distinct.push_back(change);
    }
  }
  if (!distinct.empty()) return distinct;
  throw NoResult(
      "cell_mismatch",
      fmt::format("The data, with {} in {}, are not of the reference's crystal form, with {} in "
                  "{}. Differences need one lattice and one Laue group.",
                  data.cell.text(), data.group.name(), reference.cell().text(),
                  reference.group().name()));
}

// The variance of a true difference, over that of an acentric reflection with an epsilon of 1.
double variance_factor(const Amplitude& a) { return a.epsilon * (a.is_centric ? 2 : 1); }

// The variance of the true differences, by Fisher's scoring with capped residuals.
double signal_variance(std::span<const SharedRow> shell) {
  constexpr double kNormalMedianSquare = 0.455;
  const double total =
      median_of(shell,
                [](const SharedRow& row) {
                  return square(row.difference()) / variance_factor(*row.reference);
                }) /
      kNormalMedianSquare;
  double signal = total;
  for (int cycle = 0; cycle < 6 && signal > 0; ++cycle) {
    double excess = 0, information = 0;
    for (const SharedRow& row : shell) {
      const double factor = variance_factor(*row.reference),
                   variance = factor * signal + row.noise();
      const double z2 = std::min(square(row.difference()) / variance, square(kCredibleDifference));
      excess += factor / variance * (z2 - 1);
      information += square(factor / variance);
    }
    signal = std::max(signal + excess / information, (1 - kMaxNoiseFraction) * total);
  }
  return signal;
}

}  // namespace

Differences isomorphous_differences(const MergedData& data, const Observed& reference) {
  const std::vector<double> mean_squares =
      smoothed_means(reference.rows, [&](size_t i) { return square(reference.rows[i].f); });
  Differences result{.rows = std::vector<Differences::Row>(reference.rows.size())};
  std::vector<SharedRow> best;
  for (const BasisChange& change : indexings_like(data, reference.crystal)) {
    std::vector<SharedRow> rows = shared_rows(data, change, reference, mean_squares);
    if (rows.size() < kMinSharedAmplitudes) continue;
    scale_to_reference(rows);
    const Isomorphism own = compared(rows);
    if (!best.empty() && !(own.r_iso < result.isomorphism.r_iso)) continue;
    result.isomorphism = own;
    result.isomorphism.reindexing = change;
    result.isomorphism.cell_change = cell_change(change.apply(data.cell), reference.crystal.cell());
    best = std::move(rows);
  }
  if (best.empty()) {
    throw NoResult(
        "too_few_reflections",
        fmt::format("The two data sets share fewer than {} reflections.", kMinSharedAmplitudes));
  }
  const size_t shells = best.size() / kRowsPerShell + 1;
  double weights = 0;
  for (size_t n = 0; n < shells; ++n) {
    const size_t first = n * best.size() / shells;
    const auto shell = std::span(best).subspan(first, (n + 1) * best.size() / shells - first);
    const double signal = signal_variance(shell);
    for (const SharedRow& row : shell) {
      const double own = variance_factor(*row.reference) * signal, variance = own + row.noise();
      const double excess = square(row.difference() / kCredibleDifference) / variance;
      const double weight = own > 0 ? own / variance / std::max(excess, 1.0) : 1;
      result.rows[row.reference - reference.rows.data()] = {row.difference(), row.amplitude.sigma,
                                                            weight};
      weights += weight;
    }
  }
  result.isomorphism.mean_weight = weights / static_cast<double>(best.size());
  return result;
}

std::vector<Complex> difference_coefficients(const Differences& differences,
                                             const MapCoefficients& phases) {
  std::vector<Complex> terms(differences.rows.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    const Differences::Row& row = differences.rows[i];
    terms[i] =
        phases.merits[i] * row.weight * row.value * std::polar(1.0, std::arg(phases.calculated[i]));
  }
  return terms;
}

MergedData extrapolated(const Differences& differences, const Observed& observed,
                        const MergedData& reference, double occupancy) {
  MergedData data{observed.crystal.group(), reference.cell, reference.wavelength};
  for (size_t i = 0; i < observed.rows.size(); ++i) {
    const Amplitude& a = observed.rows[i];
    const auto [value, sigma, weight] = differences.rows[i];
    const double factor = weight / differences.isomorphism.mean_weight / occupancy;
    if (weight == 0 || a.f + factor * value < 0) continue;
    data.reflections.push_back(
        {.hkl = a.hkl,
         .amplitude = {a.f + factor * value, std::hypot(factor * sigma, (1 - factor) * a.sigma)},
         .free_flag = reference.reflections[a.row].free_flag});
  }
  std::ranges::sort(data.reflections, {}, &MergedReflection::hkl);
  return data;
}

}  // namespace harker
