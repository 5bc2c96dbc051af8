#include "harker/symmetry/joint_indexing.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"
#include "harker/crystal/setting.h"
#include "harker/symmetry/ambiguity.h"

namespace harker {
namespace {

// Every Laue group is tried on a sample of at most so many sweeps and observations. The indexing is
// then chosen on this many observations of the average sweep.
constexpr size_t kSweepsForSymmetry = 300, kObservationsForSymmetry = 24000, kRowsPerSweep = 500;
// The variance, on the standardised scale, that is left between crystals which are not yet scaled.
constexpr double kUnscaledVariance = 0.15;
// A rival indexing that is this much worse is worth resolving, even if it is a pseudo-symmetry.
constexpr double kMinIndexingGap = 0.1, kMinGapSigmas = 4;

using Samples = std::vector<std::vector<NormalisedIntensity>>;

// The innermost reflections with signal: they are the strongest, and the most often shared.
Samples innermost(std::span<const std::vector<ESquared>> sweeps, size_t max_sweeps,
                  size_t max_observations, const Cell& reduced) {
  const ReciprocalBasis basis = reduced.reciprocal_basis();
  const auto s2_of = [&](const ESquared& n) { return (basis * n.hkl.real()).length_squared(); };
  const std::vector<size_t> chosen = spread_indices(sweeps.size(), max_sweeps);
  auto s2 = ordered_collect<double>(chosen.size(), 8, [&](auto& found, size_t i) {
    for (const ESquared& n : sweeps[chosen[i]]) {
      if (n.has_signal) found.push_back(s2_of(n));
    }
  });
  const double fraction =
      static_cast<double>(max_observations) / static_cast<double>(s2.size() + 1);
  const double limit = fraction < 1 ? quantile(std::move(s2), fraction) : HUGE_VAL;
  Samples samples(chosen.size());
  parallel_for(chosen.size(), [&](size_t i) {
    for (const ESquared& n : sweeps[chosen[i]]) {
      if (!n.has_signal || s2_of(n) > limit) continue;
      samples[i].push_back(
          {n.hkl, n.value, static_cast<float>(1 / (2 * square(n.sigma) + kUnscaledVariance))});
    }
    samples[i] = standardised(std::move(samples[i]));
  });
  return samples;
}

// A subgroup of the true group has a rival that is as good as its own indexing, and any other group
// merges intensities that differ. So the true one has the widest gap.
std::optional<LaueGroup> group_with_widest_gap(const LaueGroup& lattice, const Samples& samples) {
  const IndexingAmbiguity ambiguity(lattice, samples);
  std::vector<LaueGroup> groups = lattice.subgroups();
  groups.pop_back();
  std::vector<double> gaps(groups.size());
  parallel_for(groups.size(), [&](size_t i) {
    const auto [own, rival, error] = ambiguity.cross_validate(groups[i]);
    const bool is_real = own - rival > std::max(kMinIndexingGap * own, kMinGapSigmas * error);
    gaps[i] = is_real ? own - rival : 0;
  });
  const auto widest = std::ranges::max_element(gaps);
  return *widest > 0 ? std::optional(groups[widest - gaps.begin()]) : std::nullopt;
}

}  // namespace

std::vector<IntMatrix> index_jointly(std::span<const std::vector<ESquared>> sweeps,
                                     const Cell& reduced, const std::optional<SpaceGroup>& known) {
  const LaueGroup lattice = lattice_symmetry(reduced, kObliquityTolerance);
  if (lattice.order() == 1) return std::vector<IntMatrix>(sweeps.size());
  std::optional<LaueGroup> laue = group_with_widest_gap(
      lattice, innermost(sweeps, kSweepsForSymmetry, kObservationsForSymmetry, reduced));
  if (!laue && known) {
    const auto settings = settings_for(*known, std::nullopt, reduced, kObliquityTolerance);
    if (!settings.empty()) laue = reduced_laue_group(settings.front());
  }
  if (!laue) return std::vector<IntMatrix>(sweeps.size());
  const size_t wanted = std::max(kObservationsForSymmetry, kRowsPerSweep * sweeps.size());
  return IndexingAmbiguity(lattice, innermost(sweeps, sweeps.size(), wanted, reduced))
      .resolve(*laue)
      .rotations;
}

}  // namespace harker
