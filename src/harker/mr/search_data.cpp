#include "harker/mr/search_data.h"

#include "harker/core/error.h"
#include "harker/model/anisotropy.h"
#include "harker/model/twinning.h"
#include "harker/model_refine/twin.h"

namespace harker {
namespace {

// Bulk solvent, which a search model lacks, takes most of sigma-A at low resolution. The factor is
// sqrt(1 - f_sol exp(-B_sol s^2 / 4)) (Read 2001, Acta Cryst. D57, 1373).
double solvent_factor(double s2) {
  constexpr double kFSol = 0.95, kBSol = 300;
  return std::sqrt(1 - kFSol * std::exp(-kBSol * s2 / 4));
}

// Returns nothing for an outlier, or for a reflection that is nearly all noise.
std::optional<SearchReflection> effective_reflection(const Amplitude& a, double expected) {
  constexpr double kMaxNoiseFraction = 0.95;
  // Wilson's distribution exceeds these values of E^2 once in a million reflections.
  constexpr double kMaxCentricE2 = 24, kMaxAcentricE2 = 14;
  const auto [e2, noise] = effective_intensity({a.f, a.sigma}, expected, a.is_centric);
  if (!(noise < kMaxNoiseFraction)) return std::nullopt;
  if (e2 > (a.is_centric ? kMaxCentricE2 : kMaxAcentricE2)) return std::nullopt;
  return SearchReflection{
      a.s, a.s2, std::sqrt(e2), std::sqrt(1 - noise) * solvent_factor(a.s2), 1, a.is_centric};
}

// The tNCS factors 1 + rho exp(-B s^2 / 4) <cos(2 pi s.shift)> on the expected intensities (after
// Read, Adams and McCoy 2013, Acta Cryst. D69, 176). The rho and B with the highest Wilson
// likelihood are taken from a coarse grid, which needs no start and cannot diverge: rho from 0.095
// to 0.95, and B from 2 to 256 A^2.
std::vector<double> tncs_factors(const Vec3& shift, const Observed& observed,
                                 std::span<const double> expected) {
  const auto& rows = observed.rows;
  const auto& operations = observed.crystal.operations();
  std::vector<double> cosines(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (const Operation& op : operations) {
      cosines[i] += std::cos(2 * kPi * rows[i].s.dot(op.rotation * shift)) /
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

// In a twin, each amplitude becomes the posterior of one domain's, given its own and its mate's
// measurement under Wilson's prior. The LLGI then counts the other domain's part as noise.
void detwin_if_twinned(Observed& observed, std::span<const double> expected) {
  const TwinTest test = test_twinning(observed, expected);
  if (!test.warning() || !test.has_active_law()) return;
  // The H test is an upper bound, since NCS raises it. So is the L test, if less often.
  const size_t law = test.likeliest_law();
  Twin twin(observed);
  twin.assume(law, std::fmin(test.law_fractions[law], test.fraction));
  std::vector<IntensityPrediction> wilson;
  wilson.reserve(expected.size() + twin.unmeasured().size());
  const auto add = [&](const Amplitude& a, double mean) {
    wilson.push_back({mean, (a.is_centric ? 2 : 1) * square(mean)});
  };
  std::vector<Amplitude> rows = observed.rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    add(rows[i], expected[i]);
    rows[i].intensity = {square(rows[i].f), 2 * rows[i].f * rows[i].sigma};
  }
  for (const Amplitude& a : twin.unmeasured()) add(a, expected[a.row]);
  const std::vector<Measured> detwinned = twin.detwinned(rows, wilson);
  parallel_each(rows.size(), 2048, [&](size_t i) {
    const Measured own = posterior_amplitude(detwinned[i], expected[i], rows[i].is_centric);
    observed.rows[i].f = own.value;
    observed.rows[i].sigma = own.sigma;
  });
}

}  // namespace

SearchData::SearchData(const Observed& observed, std::span<const SpaceGroup> groups)
    : crystal(observed.crystal) {
  // No search needs data beyond 1.8 A, and at d over 25 A bulk solvent leaves almost no signal.
  constexpr double kDMin = 1.8, kDMax = 25;
  Observed working = observed.to(kDMin, 5000).without_free();
  for (const SpaceGroup& group : groups) working.rows = working.in_group(group).rows;
  const std::vector<double> expected = expected_intensities(working);
  tncs = find_tncs(working, expected);
  detwin_if_twinned(working, expected);
  const std::vector<double> modulation =
      tncs ? tncs_factors(tncs->shift, working, expected) : std::vector<double>(expected.size(), 1);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Amplitude& a = working.rows[i];
    auto row = effective_reflection(a, expected[i] * modulation[i]);
    if (!row || a.s2 < 1 / square(kDMax)) continue;
    row->scale =
        1 / std::sqrt(a.epsilon * static_cast<double>(crystal.operations().size()) * modulation[i]);
    rows.push_back(*row);
  }
  if (rows.size() < kMinReflections) {
    throw NoResult("too_few_reflections",
                   "Too few reflections are measured well enough to search with. Check --d-min, "
                   "--d-max and --labels.");
  }
}

double SearchData::d_min_for_ellg(const SigmaACurve& sigma_a, double ellg) const {
  const auto ellg_of = [&](const SearchReflection& row) {
    return square(square(row.d_factor * sigma_a.at(row.s2))) / 2;
  };
  double all = 0;
  for (const SearchReflection& row : rows) all += ellg_of(row);
  double left = std::min(ellg, 0.9 * all);
  for (const SearchReflection& row : rows) {
    left -= ellg_of(row);
    if (left <= 0) return 1 / std::sqrt(row.s2);
  }
  return 1 / std::sqrt(rows.back().s2);
}

}  // namespace harker
