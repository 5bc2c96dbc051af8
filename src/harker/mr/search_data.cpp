#include "harker/mr/search_data.h"

#include "harker/core/error.h"
#include "harker/model/anisotropy.h"

namespace harker {
namespace {

// Bulk solvent, which a search model lacks, takes most of sigma-A at low resolution (Read 2001,
// Acta Cryst. D57, 1373).
double solvent_damping(double s2) { return std::sqrt(1 - 0.95 * std::exp(-300 * s2 / 4)); }

// From the posterior mean and variance of the normalised intensity.
std::optional<SearchRow> row_of(const Amplitude& a, double expected) {
  const double mean = (square(a.f) + square(a.sigma)) / expected;
  const double variance = (4 * square(a.f * a.sigma) + 2 * square(square(a.sigma))) /
                          square(expected * (a.is_centric ? std::numbers::sqrt2 : 1));
  const double unknown = mean - std::sqrt(std::max(square(mean) - variance, 0.0));
  if (!(unknown < 0.95)) return std::nullopt;
  const double e2 = (mean - unknown) / (1 - unknown);
  // Wilson's distribution gives one such in a million.
  if (e2 > (a.is_centric ? 24 : 14)) return std::nullopt;
  return SearchRow{a.s, a.s2,        std::sqrt(e2), std::sqrt(1 - unknown) * solvent_damping(a.s2),
                   1,   a.is_centric};
}

// The factors 1 + rho exp(-b s^2 / 4) <cos(2 pi s.shift)> that are likeliest by Wilson's
// distribution (after Read, Adams and McCoy 2013, Acta Cryst. D69, 176).
std::vector<double> modulation_by(const Vec3& shift, const Observed& observed,
                                  std::span<const double> expected) {
  const auto& rows = observed.rows;
  const auto& operations = observed.crystal.operations();
  std::vector<double> cosines(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (const Operation& op : operations) {
      cosines[i] += std::cos(2 * kPi * rows[i].s.dot(op.turn * shift)) /
                    static_cast<double>(operations.size());
    }
  }
  const auto factor = [&](size_t trial, size_t i) {
    const size_t strength = trial % 10, fall = trial / 10;
    return 1 + (0.095 * static_cast<double>(strength + 1)) *
                   std::exp(-std::ldexp(2.0, static_cast<int>(fall)) * rows[i].s2 / 4) * cosines[i];
  };
  const std::vector<size_t> sample = spread_indices(rows.size(), 10000);
  std::vector<double> losses(80);
  parallel_for(losses.size(), [&](size_t trial) {
    for (const size_t i : sample) {
      const double m = factor(trial, i);
      losses[trial] +=
          (std::log(m) + (square(rows[i].f) + square(rows[i].sigma)) / (expected[i] * m)) *
          (rows[i].is_centric ? 0.5 : 1);
    }
  });
  const auto best = static_cast<size_t>(std::ranges::min_element(losses) - losses.begin());
  std::vector<double> factors(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) factors[i] = factor(best, i);
  return factors;
}

}  // namespace

SearchData::SearchData(const Observed& observed, std::span<const SpaceGroup> groups)
    : crystal(observed.crystal) {
  // No search gains from more, or from what is all solvent.
  Observed working = observed.to(1.8, 5000).without_free();
  for (const SpaceGroup& group : groups) working.rows = working.in_group(group).rows;
  const std::vector<double> expected = expected_intensities(working);
  pseudotranslation = find_pseudotranslation(working, expected);
  const std::vector<double> modulation =
      pseudotranslation ? modulation_by(pseudotranslation->shift, working, expected)
                        : std::vector<double>(expected.size(), 1);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Amplitude& a = working.rows[i];
    auto row = row_of(a, expected[i] * modulation[i]);
    if (!row || a.s2 < 1 / square(25.0)) continue;
    row->scale =
        1 / std::sqrt(a.epsilon * static_cast<double>(crystal.operations().size()) * modulation[i]);
    rows.push_back(*row);
  }
  if (rows.size() < 30) {
    throw NoResult("too_few_reflections",
                   "Too few reflections are measured well enough to search with. Check --d-min, "
                   "--d-max and --labels.");
  }
}

double SearchData::resolution_for(const ModelQuality& quality, double gain) const {
  const auto gain_of = [&](const SearchRow& row) {
    return square(square(row.damping * quality.at(row.s2))) / 2;
  };
  double all = 0;
  for (const SearchRow& row : rows) all += gain_of(row);
  double left = std::min(gain, 0.9 * all);
  for (const SearchRow& row : rows) {
    left -= gain_of(row);
    if (left <= 0) return 1 / std::sqrt(row.s2);
  }
  return 1 / std::sqrt(rows.back().s2);
}

}  // namespace harker
