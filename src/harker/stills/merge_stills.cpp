#include "harker/stills/merge_stills.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/scale/resolution_trend.h"
#include "harker/stills/post_refine.h"
#include "harker/stills/still_uniques.h"
#include "harker/symmetry/ambiguity.h"
#include "harker/symmetry/symmetry.h"

namespace harker {
namespace {

// The obliquity, in degrees, within which a lattice's symmetry makes the indexing ambiguous.
// Further from it, each crystal's cell shows its indexing.
constexpr double kAmbiguousCell = 1.5;
// Every subgroup is tried on a sample of so many crystals, which bounds the time.
constexpr size_t kCrystalsForSymmetry = 1500;
// Settings of a group on the lattice count as equal within this fraction of the best gain.
constexpr double kEqualGain = 0.05;
// Unless the repeats agree by so many standard deviations, a missing symmetry could not have shown.
constexpr double kMinAgreementSigmas = 8;
// Intensities that the lattice's symmetry relates have a covariance near 1 if the crystals have
// that symmetry, and near 1/2 for two indexings or a perfect twin. Under the first of these the
// search is made thorough, and under the second the lattice's symmetry is ruled out.
constexpr double kDoubtfulAgreement = 0.6, kImpossibleAgreement = 0.3;
// More crystals than this resolve any ambiguity without a thorough search.
constexpr size_t kMaxThoroughCrystals = 2000;
// A normalised intensity helps to resolve the ambiguity only if its partiality is large enough to
// be known, and its counting variance is not far above the intensities' own variance of about 1.
constexpr double kMinPartialityForAmbiguity = 0.25, kMaxVarianceForAmbiguity = 1.5;

std::vector<NormalisedIntensity> normalised_of(const StillCrystal& crystal,
                                               std::span<const PartialIntensity> rows,
                                               const Partials& partials) {
  std::vector<NormalisedIntensity> normalised;
  for (size_t i = 0; i < rows.size(); ++i) {
    const PartialIntensity& row = rows[i];
    const double expected = partials.uniques()[row.unique].expected;
    const double variance =
        (row.background_variance / (row.scaled_partiality * expected) + row.variance_per_count) /
        (row.scaled_partiality * expected);
    if (row.partiality < kMinPartialityForAmbiguity || !(variance < kMaxVarianceForAmbiguity)) {
      continue;
    }
    normalised.push_back({crystal.observations[i].hkl(),
                          static_cast<float>(row.full_intensity() / expected),
                          static_cast<float>(1 / (2 * variance + 0.25 / row.partiality))});
  }
  return standardised(std::move(normalised));
}

std::vector<NormalisedIntensity> normalised_of(const MergedData& reference,
                                               const BasisChange& to_reduced) {
  const ReciprocalBasis basis = reference.cell.reciprocal_basis();
  std::vector<ResolutionTrend::Point> points;
  std::vector<NormalisedIntensity> normalised;
  for (const MergedReflection& r : reference.reflections) {
    const double value =
        std::isfinite(r.intensity.value) ? r.intensity.value : square(r.amplitude.value);
    const auto hkl = to_reduced.apply(r.hkl);
    if (!std::isfinite(value) || !hkl) continue;
    points.push_back({(basis * r.hkl.real()).length_squared(), value});
    normalised.push_back({*hkl, 0, 2});
  }
  const ResolutionTrend trend(points);
  for (size_t i = 0; i < points.size(); ++i) {
    normalised[i].value = static_cast<float>(points[i].value / trend.at(points[i].s2));
  }
  return standardised(std::move(normalised));
}

Cell median_cell(std::span<const StillCrystal> crystals) {
  std::vector<Cell> cells(crystals.size());
  std::ranges::transform(crystals, cells.begin(), [](const auto& c) { return Cell::of(c.basis); });
  return Cell::median_of(cells);
}

using Effort = IndexingAmbiguity::Effort;

class StillMerger {
 public:
  StillMerger(std::span<StillCrystal> crystals, const Cell& reduced,
              const StillMergeOptions& options)
      : crystals_(crystals),
        cell_(reduced),
        options_(options),
        lattice_(lattice_symmetry(reduced, kAmbiguousCell)),
        refinement_(crystals) {
    const auto& [cell, group] = options.known;
    if (!group) return;
    settings_ = settings_for(*group, cell, reduced, kObliquityTolerance);
    if (settings_.empty()) {
      throw NoResult("space_group_mismatch",
                     fmt::format("The stills have the reduced cell {}, which cannot have the space "
                                 "group {}. Run without it to see what they can have.",
                                 reduced.text(), group->name()));
    }
    std::ranges::stable_partition(settings_, [&](const Setting& s) { return is_in_lattice(s); });
    if (!is_in_lattice(settings_.front())) {
      lattice_ = lattice_symmetry(reduced, kObliquityTolerance);
    }
    std::erase_if(settings_, [&](const Setting& s) { return !is_in_lattice(s); });
    if (options.reference != nullptr) {
      settings_.resize(1);
      reference_ = normalised_of(*options.reference, settings_.front().change.inverse());
    }
  }

  MergedStills run(const Progress& progress) {
    refinement_.regroup(lattice_, cell_);
    refinement_.refine(3);
    if (progress) progress(0.3);
    const LaueGroup laue = options_.known.group ? known_laue_group() : found_laue_group();
    std::vector<IntMatrix> rotations(crystals_.size());
    const bool is_hard =
        lattice_.order() > 2 * laue.order() && crystals_.size() < kMaxThoroughCrystals;
    const Effort effort = is_hard ? Effort::thorough : Effort::usual;
    // The second round has partialities that were refined against consistently indexed intensities.
    for (int round = 0; round < 2 && laue.order() < lattice_.order(); ++round) {
      const auto more = IndexingAmbiguity(lattice_, normalised_by_crystal(SIZE_MAX), reference_)
                            .resolve(laue, effort)
                            .rotations;
      parallel_for(crystals_.size(), [&](size_t n) {
        crystals_[n].change_basis(BasisChange(more[n]));
        rotations[n] = more[n] * rotations[n];
      });
      cell_ = laue.symmetrized(median_cell(crystals_));
      refinement_.regroup(laue, cell_);
      refinement_.refine(2);
    }
    if (progress) progress(0.5);
    refinement_.refine(4);
    result_.rejected = refinement_.reject_crystals();
    refinement_.refine(8);
    if (progress) progress(0.9);
    result_.reindexed =
        std::ranges::count_if(rotations, [&](auto& m) { return !laue.contains(m); });
    finish(laue);
    return std::move(result_);
  }

 private:
  bool is_in_lattice(const Setting& setting) const {
    return std::ranges::all_of(reduced_laue_group(setting).rotations(),
                               [&](const IntMatrix& m) { return lattice_.contains(m); });
  }

  std::vector<std::vector<NormalisedIntensity>> normalised_by_crystal(size_t max_crystals) const {
    const std::vector<size_t> chosen =
        spread_indices(crystals_.size(), std::min(max_crystals, crystals_.size()));
    std::vector<std::vector<NormalisedIntensity>> all(chosen.size());
    const Partials& partials = refinement_.partials();
    parallel_for(chosen.size(), [&](size_t i) {
      all[i] = normalised_of(crystals_[chosen[i]], partials.of_crystal(chosen[i]), partials);
    });
    return all;
  }

  // Where the group has several settings on the lattice, the intensities decide.
  LaueGroup known_laue_group() {
    std::vector<LaueGroup> groups;
    for (const Setting& setting : settings_) {
      const LaueGroup laue = reduced_laue_group(setting);
      if (std::ranges::find(groups, laue) == groups.end()) groups.push_back(laue);
    }
    LaueGroup best = groups.front();
    if (groups.size() > 1) {
      const IndexingAmbiguity ambiguity(lattice_, normalised_by_crystal(kCrystalsForSymmetry));
      std::vector<double> gains(groups.size());
      parallel_for(groups.size(), [&](size_t i) { gains[i] = ambiguity.resolve(groups[i]).gain; });
      // Groups that the lattice's symmetry relates gain alike, and the first is the user's.
      const double best_gain = std::ranges::max(gains);
      const auto is_as_good = [&](double g) {
        return g >= best_gain - kEqualGain * std::abs(best_gain);
      };
      best = groups[std::ranges::find_if(gains, is_as_good) - gains.begin()];
    }
    std::erase_if(settings_, [&](const Setting& s) { return reduced_laue_group(s) != best; });
    return best;
  }

  // A subgroup of the true group has a rival that is as good as its own indexing, and any other
  // group merges intensities that differ. So the true one has the widest gap.
  LaueGroup found_laue_group() {
    if (lattice_.order() == 1) return lattice_;
    const IndexingAmbiguity ambiguity(lattice_, normalised_by_crystal(kCrystalsForSymmetry));
    std::vector<LaueGroup> groups = lattice_.subgroups();
    groups.pop_back();
    std::vector<IndexingAmbiguity::CrossValidation> validations(groups.size());
    const auto [agreement, error] = ambiguity.lattice_agreement();
    const Effort effort = agreement + error < kDoubtfulAgreement ? Effort::thorough : Effort::usual;
    parallel_for(groups.size(),
                 [&](size_t i) { validations[i] = ambiguity.cross_validate(groups[i], effort); });
    std::optional<size_t> best;
    for (size_t i = 0; i < groups.size(); ++i) {
      const auto gap = [&](size_t n) { return validations[n].own - validations[n].rival; };
      if (validations[i].is_clear() && (!best || gap(i) > gap(*best))) best = i;
    }
    if (best) return groups[*best];
    if (agreement + 3 * error < kImpossibleAgreement) {
      result_.warnings.push_back(
          {"laue_group_uncertain",
           fmt::format(
               "Intensities that the lattice's symmetry relates correlate at only {:.2f}, so the "
               "crystals lack that symmetry. They are too few to show their own, and are merged "
               "in P 1, perhaps not all in one indexing. Add frames, or give --reference.",
               agreement)});
      return {};
    }
    if (!(validations.back().own > kMinAgreementSigmas * validations.back().error)) {
      result_.warnings.push_back(
          {"laue_group_uncertain",
           "Too few reflections were measured twice to show whether the crystals have all the "
           "symmetry of their lattice, as is assumed. Add frames, or give --space-group."});
    }
    return lattice_;
  }

  std::vector<ESquared> merged_normalised() const {
    std::vector<ESquared> intensities;
    for (const Partials::Unique& u : refinement_.partials().uniques()) {
      if (!(u.weight > 0)) continue;
      const double sigma = 1 / (std::sqrt(u.weight) * u.expected);
      intensities.push_back({u.hkl, static_cast<float>(u.sum / u.weight / u.expected),
                             static_cast<float>(sigma), sigma < 0.5});
    }
    return intensities;
  }

  void finish(const LaueGroup& laue) {
    cell_ = laue.symmetrized(median_cell(crystals_));
    const GroupChoice choice =
        choose_space_group(laue, cell_, merged_normalised(), options_.probe, settings_);
    const auto& [group, change] = choice.setting;
    result_.candidates = choice.candidates;
    for (const BasisChange& op : reindexing_operators(lattice_, laue, change)) {
      result_.other_indexings.push_back(op.text());
    }
    parallel_for(crystals_.size(),
                 [&](size_t n) { crystals_[n].change_basis(choice.setting.change); });
    result_.rocking = rocking_of(refinement_.mean_parameters());
    const PartialScale scale{result_.rocking, crystals_.front().s0.length(), options_.post_refines};
    summarise(refinement_.partials(), crystals_, change, scale, group,
              group.laue_group().symmetrized(change.apply(cell_)), options_.conditions, result_);
  }

  std::span<StillCrystal> crystals_;
  Cell cell_;
  const StillMergeOptions& options_;
  LaueGroup lattice_;
  /// The known group's possible settings.
  std::vector<Setting> settings_;
  std::vector<NormalisedIntensity> reference_;
  PostRefinement refinement_;
  MergedStills result_;
};

}  // namespace

MergedStills merge_stills(std::span<StillCrystal> crystals, const Cell& reduced,
                          const StillMergeOptions& options, const Progress& progress) {
  if (std::ranges::all_of(crystals, [](const StillCrystal& c) { return c.observations.empty(); })) {
    throw NoResult("no_intensities", "No reflection of the indexed crystals could be measured.");
  }
  return StillMerger(crystals, reduced, options).run(progress);
}

}  // namespace harker
