#include "harker/model/twinning.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "harker/core/parallel.h"
#include "harker/core/scalar_search.h"
#include "harker/crystal/lattice.h"

namespace harker {
namespace {

// A lower <|L|> suggests a twin fraction over about 0.1. Sound data lie between 0.47 and 0.52.
constexpr double kSuspectL = 0.44;
// With no twin law the limit is lower: only a nearly perfect twin passes for a higher group.
constexpr double kSuspectLWithoutLaw = 0.42;

// <|L|> of acentric reflections, as a function of the twin fraction.
double mean_l_of(double fraction) {
  const double product = fraction * (1 - fraction), contrast = square(1 - 2 * fraction);
  return (contrast * (1 - 6 * product) - 8 * square(product) * std::log(4 * product)) /
         (2 * square(contrast));
}

double fraction_of(double mean_l) {
  return bisect({0, 0.49}, 20, [&](double fraction) { return mean_l_of(fraction) <= mean_l; }).low;
}

// The number of rows before the first weak shell. Noise alone, and the prior in amplitudes that
// were made from it, would look like a twin.
size_t count_of_strong(const std::vector<Amplitude>& rows) {
  constexpr double kMinIOverSigma = 5;
  const size_t shell = std::max<size_t>(100, rows.size() / 30);
  size_t end = 0;
  for (; end < rows.size(); end += shell) {
    double intensity = 0, sigma = 0;
    for (size_t i = end; i < std::min(end + shell, rows.size()); ++i) {
      intensity += rows[i].intensity.value;
      sigma += rows[i].intensity.sigma;
    }
    if (intensity < kMinIOverSigma * sigma) break;
  }
  return std::min(end, rows.size());
}

using Intensities = std::unordered_map<uint64_t, double>;

// |I1 - I2| / (I1 + I2), which is |L| or H, for each reflection and its partner.
template <class Partner>
std::vector<double> pair_differences(std::span<const Amplitude> rows, const Intensities& normalised,
                                     const SpaceGroup& group, const Partner& partner_of) {
  return ordered_collect<double>(rows.size(), 4096, [&](auto& found, size_t i) {
    const auto own = normalised.find(rows[i].hkl.key());
    if (own == normalised.end()) return;
    const auto other = normalised.find(group.to_asu(partner_of(rows[i].hkl)).hkl.key());
    if (other == own || other == normalised.end() || own->second + other->second == 0) return;
    found.push_back(std::abs(own->second - other->second) / (own->second + other->second));
  });
}

double mean_difference(const std::vector<double>& differences) {
  constexpr size_t kMinPairs = 100;  // with fewer, the mean's sigma is over 0.03
  return differences.size() < kMinPairs ? kNotMeasured : mean_of(differences);
}

}  // namespace

bool TwinTest::has_active_law() const {
  constexpr double kMinHOverL = 0.4;
  return std::ranges::any_of(law_fractions,
                             [&](double own) { return !(own < kMinHOverL * fraction); });
}

size_t TwinTest::likeliest_law() const {
  return std::ranges::max_element(law_fractions, {}, [](double f) { return std::fmax(f, -1); }) -
         law_fractions.begin();
}

std::optional<Warning> TwinTest::warning() const {
  // |L| is uniform, with a sigma of 0.29, but each reflection is in several pairs.
  const double error = 0.5 / std::sqrt(static_cast<double>(pairs));
  constexpr double kMinSigmas = 5;
  const double suspect =
      std::min(laws.empty() ? kSuspectLWithoutLaw : kSuspectL, 0.5 - kMinSigmas * error);
  if (!(mean_l < suspect)) return std::nullopt;
  std::string cause =
      "This space group allows no twin law, so it may be too high: try its subgroups "
      "(--space-group). Overlapping spots do the same.";
  if (!laws.empty()) {
    const size_t best = likeliest_law();
    if (!has_active_law() && mean_l > kSuspectLWithoutLaw) {
      return std::nullopt;
    }
    cause = fmt::format(
        "The law {} gives a fraction of {:.2f} by the H test. Only refine-model allows for it in "
        "R factors and maps.",
        laws[best], law_fractions[best]);
  }
  return Warning{"twinning", fmt::format("The L test gives {:.3f} (0.5 untwinned, 0.375 a perfect "
                                         "twin), as for a twin fraction of {:.2f}. {}",
                                         mean_l, fraction, cause)};
}

TwinTest test_twinning(const Observed& observed, std::span<const double> expected) {
  const auto& rows = observed.rows;
  const SpaceGroup& group = observed.crystal.group();

  Intensities normalised;
  const auto strong = std::span(rows).first(count_of_strong(rows));
  constexpr double kMinS2 = 0.01;  // below 10 A, solvent and the beamstop upset the statistics
  for (size_t i = 0; i < strong.size(); ++i) {
    if (!rows[i].is_centric && rows[i].s2 > kMinS2) {
      normalised[rows[i].hkl.key()] = std::max(rows[i].intensity.value, 0.0) / expected[i];
    }
  }
  TwinTest test;
  for (const BasisChange& law :
       reindexing_operators(observed.crystal.cell(), group, kObliquityTolerance)) {
    const auto twin_mate = [&](const Miller& hkl) { return law.apply(hkl).value_or(hkl); };
    const auto h = pair_differences(strong, normalised, group, twin_mate);
    test.laws.push_back(law.text());
    test.law_fractions.push_back(std::max(0.5 - mean_difference(h), 0.0));
  }
  const BasisChange from_reduced = to_reduced(observed.crystal.cell(), group).inverse();
  std::vector<double> l;
  // Partners are an even number of indices apart, so that a pseudo-centring affects both alike.
  for (const Miller& even : {Miller{2, 0, 0}, Miller{0, 2, 0}, Miller{0, 0, 2}}) {
    const Miller step = from_reduced.apply(even).value_or(even);
    const auto neighbor = [&](const Miller& hkl) { return hkl + step; };
    std::ranges::copy(pair_differences(strong, normalised, group, neighbor), std::back_inserter(l));
  }
  test.pairs = l.size();
  test.mean_l = mean_difference(l);
  if (std::isnan(test.mean_l)) return test;
  test.cumulative.resize(20);
  for (const double value : l) {
    test.cumulative[std::min(static_cast<size_t>(20 * value), size_t{19})] +=
        1 / static_cast<double>(l.size());
  }
  std::partial_sum(test.cumulative.begin(), test.cumulative.end(), test.cumulative.begin());
  test.fraction = fraction_of(test.mean_l);
  return test;
}

}  // namespace harker
