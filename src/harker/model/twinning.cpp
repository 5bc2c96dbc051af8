#include "harker/model/twinning.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "harker/crystal/lattice.h"
#include "harker/model/anisotropy.h"

namespace harker {
namespace {

// About a twin fraction of 0.1. Sound data lie between 0.47 and 0.52.
constexpr double kSuspectL = 0.44;

double mean_l_of(double fraction) {
  const double product = fraction * (1 - fraction), contrast = square(1 - 2 * fraction);
  return (contrast * (1 - 6 * product) - 8 * square(product) * std::log(4 * product)) /
         (2 * square(contrast));
}

double fraction_of(double mean_l) {
  double low = 0, high = 0.49;
  for (int halving = 0; halving < 20; ++halving) {
    const double middle = (low + high) / 2;
    (mean_l_of(middle) > mean_l ? low : high) = middle;
  }
  return low;
}

// Noise alone, and the prior in amplitudes that were made from it, would look like a twin.
size_t count_of_strong(const std::vector<Amplitude>& rows) {
  const size_t shell = std::max<size_t>(100, rows.size() / 30);
  size_t end = 0;
  for (; end < rows.size(); end += shell) {
    double intensity = 0, sigma = 0;
    for (size_t i = end; i < std::min(end + shell, rows.size()); ++i) {
      intensity += rows[i].intensity.value;
      sigma += rows[i].intensity.sigma;
    }
    if (intensity < 5 * sigma) break;
  }
  return std::min(end, rows.size());
}

std::vector<std::string> twin_laws(const UnitCell& crystal) {
  const BasisChange reduce = to_reduced(crystal.cell(), crystal.group());
  const LaueGroup lattice = lattice_symmetry(reduce.apply(crystal.cell()), kObliquityTolerance);
  std::vector<IntMatrix> rotations = lattice.rotations();
  std::ranges::stable_sort(rotations, {}, rotation_order);
  const LaueGroup own = crystal.group().laue_group().in_basis(reduce).value_or(LaueGroup());
  std::vector<IntMatrix> covered = own.rotations();
  std::vector<std::string> laws;
  for (const IntMatrix& rotation : rotations) {
    if (std::ranges::find(covered, rotation) != covered.end()) continue;
    laws.push_back((reduce.inverse() * BasisChange(rotation) * reduce).text());
    for (const IntMatrix& other : own.rotations()) covered.push_back(other * rotation);
  }
  return laws;
}

}  // namespace

std::optional<Warning> TwinTest::warning() const {
  // |L| is spread evenly, and a reflection is in several pairs.
  const double error = 0.5 / std::sqrt(static_cast<double>(pairs));
  if (!(mean_l < std::min(kSuspectL, 0.5 - 5 * error))) return std::nullopt;
  const std::string cause =
      laws.empty() ? "This lattice allows no twin law, so the true symmetry may be lower, or spots "
                     "may overlap."
                   : fmt::format(
                         "The lattice allows the law {}. R factors and maps here ignore it: "
                         "refine with the law.",
                         fmt::join(laws, " or "));
  return Warning{
      "twinning",
      fmt::format("The L test gives {:.3f} (0.5 untwinned, 0.375 a perfect twin), as for a twin "
                  "fraction of {:.2f}. {}",
                  mean_l, fraction, cause)};
}

TwinTest test_twinning(const Observed& observed) {
  const auto& rows = observed.rows;
  const SpaceGroup& group = observed.crystal.group();
  const std::vector<double> expected = expected_intensities(observed);
  std::unordered_map<uint64_t, double> normalised;
  const size_t count = count_of_strong(rows);
  const auto is_used = [&](const Amplitude& a) { return !a.is_centric && a.s2 > 0.01; };
  for (size_t i = 0; i < count; ++i) {
    if (is_used(rows[i])) {
      normalised[rows[i].hkl.key()] = std::max(rows[i].intensity.value, 0.0) / expected[i];
    }
  }
  TwinTest test{.laws = twin_laws(observed.crystal)};
  const BasisChange from_reduced = to_reduced(observed.crystal.cell(), group).inverse();
  double sum = 0;
  // Even steps, which a pseudo-centring leaves alike.
  for (const Miller& even : {Miller{2, 0, 0}, Miller{0, 2, 0}, Miller{0, 0, 2}}) {
    const Miller step = from_reduced.apply(even).value_or(even);
    for (const Amplitude& a : std::span(rows).first(count)) {
      if (!is_used(a)) continue;
      const Miller next = group.to_asu({a.hkl.h + step.h, a.hkl.k + step.k, a.hkl.l + step.l}).hkl;
      const auto other = normalised.find(next.key());
      const double own = normalised.at(a.hkl.key());
      if (next == a.hkl || other == normalised.end() || own + other->second == 0) continue;
      sum += std::abs(own - other->second) / (own + other->second);
      ++test.pairs;
    }
  }
  if (test.pairs < 100) return test;
  test.mean_l = sum / static_cast<double>(test.pairs);
  test.fraction = fraction_of(test.mean_l);
  return test;
}

}  // namespace harker
