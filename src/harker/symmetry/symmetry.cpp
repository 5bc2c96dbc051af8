#include "harker/symmetry/symmetry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/scored.h"
#include "harker/refine/constraints.h"
#include "harker/symmetry/common_indexing.h"
#include "harker/symmetry/twin_absences.h"

namespace harker {
namespace {

// Groups within this log-likelihood of the best (odds of 150 to 1) are not ruled out.
constexpr double kDecisive = 5;
// A crystal with more cubic angstroms than this for each rotation of its Laue group is of a
// macromolecule. That is chiral, so groups with mirrors or a centre lose this much log-likelihood.
constexpr double kMacromolecularVolume = 6000, kRacemicPenalty = 15;
// They are not considered at all unless the intensities show a centre, or reach this resolution, at
// which a large cell is as likely to hold a cage or a framework.
constexpr double kAtomicResolution = 1.2;
// Below this probability (odds of 4 to 1) the best Laue group comes with a warning.
constexpr double kMinLaueProbability = 0.8;

// The log prior of a Laue group: a metric is the less likely to have a symmetry by chance, the more
// exactly it has it. The distortion, subtracted, breaks ties between groups of one order.
double metric_prior(const LaueGroup& laue, const Cell& cell) {
  constexpr double kExactMetric = 0.005;  // about the error of a refined cell
  const double distortion = laue.symmetrized(cell).distance_to(cell);
  return std::log(laue.order()) * (distortion < kExactMetric ? 0.7 : 0.2) - distortion;
}

std::vector<Scored<LaueGroup>> rank_laue_groups(const LaueGroup& lattice, const Cell& cell,
                                                std::span<const ElementScore> elements) {
  std::vector<Scored<LaueGroup>> ranked;
  for (const LaueGroup& laue : lattice.subgroups()) {
    ranked.push_back({laue, score_laue_group(laue, elements) + metric_prior(laue, cell)});
  }
  sort_best_first(ranked);
  return ranked;
}

std::vector<LaueScore> probabilities(const std::vector<Scored<LaueGroup>>& ranked,
                                     const Cell& cell) {
  double total = 0;
  for (const auto& entry : ranked) total += std::exp(entry.score - ranked[0].score);
  std::vector<LaueScore> scores;
  for (const auto& [laue, score] : ranked) {
    const double probability = std::exp(score - ranked[0].score) / total;
    if (probability < 1e-4) break;
    const Setting setting = symmorphic_setting_of(laue, cell);
    scores.push_back({setting.group,
                      setting.group.laue_group().symmetrized(setting.change.apply(cell)),
                      probability});
  }
  return scores;
}

// The log prior of a space group, which settles what the absences leave open. It favours the groups
// that are common, most of all P 21 21 21 and P 21/c, and a centre of symmetry if one is
// expected. That is empty for a chiral macromolecule.
double group_prior(const SpaceGroup& group, std::optional<bool> has_centre) {
  constexpr std::array kCommon{2,  4,  14, 15,  18,  19,  20,  33, 61,
                               62, 76, 92, 144, 152, 169, 178, 198};
  double bonus = std::ranges::binary_search(kCommon, group.number()) ? 1 : 0;
  if (group.number() == 19 || group.number() == 14) bonus += 0.5;
  if (group.is_sohncke()) bonus += 0.3;
  if (has_centre && group.is_centrosymmetric()) bonus += *has_centre ? 2 : -2;
  // The class 432 is common among proteins, and all but unknown among small molecules.
  if (has_centre && group.is_sohncke() && group.laue_class() == "m-3m") bonus -= 1;
  return bonus;
}

// Wilson's statistics hold for many atoms in general positions. A small cell of high symmetry has
// few, and most such structures have a centre.
bool statistics_can_tell(const LaueGroup& laue, const Cell& reduced) {
  constexpr double kMinVolume = 40,
                   kMinVolumeIfSymmetric = 150;  // cubic angstroms for each rotation
  return reduced.volume() / laue.order() > (laue.order() >= 8 ? kMinVolumeIfSymmetric : kMinVolume);
}

class SpaceGroupSearch {
 public:
  SpaceGroupSearch(const LaueGroup& laue, const Cell& reduced,
                   std::span<const ESquared> intensities, Probe probe)
      : evidence_(laue, reduced, intensities, probe),
        is_small_molecule_(reduced.volume() / laue.order() < kMacromolecularVolume) {
    if (is_small_molecule_ || evidence_.is_clearly_centric()) {
      has_centre_ = evidence_.looks_centric() || !statistics_can_tell(laue, reduced);
    }
    const std::vector<Setting> settings = settings_of(laue, reduced);
    const ReciprocalBasis basis = reduced.reciprocal_basis();
    const bool is_atomic = std::ranges::any_of(intensities, [&](const ESquared& n) {
      return n.value > 10 * n.sigma &&
             (basis * n.hkl.real()).length_squared() > 1 / square(kAtomicResolution);
    });
    ranked_ = ordered_collect<Scored<Setting>>(settings.size(), 8, [&](auto& found, size_t i) {
      const bool unlikely = !is_small_molecule_ && !settings[i].group.is_sohncke() &&
                            !(has_centre_ && settings[i].group.is_centrosymmetric());
      if (unlikely && !is_atomic &&
          !(evidence_.looks_centric() && settings[i].group.is_centrosymmetric())) {
        return;
      }
      found.push_back(
          {settings[i], evidence_.score(settings[i]) - (unlikely ? kRacemicPenalty : 0)});
    });
    const double best = std::ranges::max(ranked_, {}, &Scored<Setting>::score).score;
    std::erase_if(ranked_, [&](const auto& entry) { return entry.score < best - kDecisive; });
  }

  Setting best(const SpaceGroup& present) const {
    // A group that the files already carry may be someone's decision, so it outweighs the prior.
    constexpr double kPresentBonus = 4;
    return std::ranges::max(
               ranked_, {},
               [&](const Scored<Setting>& entry) {
                 const SpaceGroup& group = entry.value.group;
                 const bool kept = group.number() == present.number() && !present.is_symmorphic();
                 return entry.score + group_prior(group, has_centre_) + (kept ? kPresentBonus : 0);
               })
        .value;
  }

  // The first of the settings, unless the absences clearly favour another.
  Setting best_of(const std::vector<Setting>& settings) const {
    constexpr double kMinGain = 2;  // in log-likelihood: odds of 7 to 1
    const auto score = [&](const Setting& setting) { return evidence_.score(setting); };
    const Setting best = std::ranges::max(settings, {}, score);
    return score(best) > score(settings.front()) + kMinGain ? best : settings.front();
  }

  // With axes, each is in its setting on those, if it has one.
  std::vector<SpaceGroup> candidates(const std::optional<BasisChange>& axes = std::nullopt) const {
    std::vector<SpaceGroup> groups;
    for (const auto& [setting, score] : ranked_) {
      const SpaceGroup group =
          (axes ? on_axes(setting, *axes) : std::nullopt).value_or(setting).group;
      if (std::ranges::count(groups, group) == 0) groups.push_back(group);
    }
    return groups;
  }

  std::vector<SpaceGroup> twins(const LaueGroup& laue, const Cell& reduced,
                                bool is_laue_sure) const {
    return is_small_molecule_ ? twins_by_absences(laue, reduced, evidence_, is_laue_sure)
                              : std::vector<SpaceGroup>();
  }

 private:
  AbsenceEvidence evidence_;
  bool is_small_molecule_;
  std::optional<bool> has_centre_;
  std::vector<Scored<Setting>> ranked_;
};

std::vector<Setting> known_settings(const SpaceGroup& group, const std::optional<Cell>& cell,
                                    const Cell& reduced) {
  std::vector<Setting> settings = settings_for(group, cell, reduced, kObliquityTolerance);
  if (settings.empty()) {
    throw NoResult(
        "space_group_mismatch",
        fmt::format("The reduced cell {} does not go with the space group {}{}. Run "
                    "without them to see what the data say.",
                    reduced.text(), group.name(), cell ? " and the cell " + cell->text() : ""));
  }
  return settings;
}

void keep_likeliest_laue_group(std::vector<Setting>& settings, const Cell& reduced,
                               std::span<const ElementScore> elements) {
  constexpr double kDistortionCost = 100;  // in log-likelihood: 1 for a cell that is 1% off
  const LaueGroup best =
      reduced_laue_group(std::ranges::max(settings, {}, [&](const Setting& setting) {
        const LaueGroup laue = reduced_laue_group(setting);
        return score_laue_group(laue, elements) -
               kDistortionCost * laue.symmetrized(reduced).distance_to(reduced);
      }));
  std::erase_if(settings,
                [&](const Setting& setting) { return reduced_laue_group(setting) != best; });
}

// The settings of the known group that index the data as the reference is indexed. If no setting
// clearly does, all are returned, with a warning.
std::vector<Setting> settings_like_reference(const MergedData& reference,
                                             const std::vector<Setting>& settings,
                                             const CommonIndexing& common, SymmetryResult& result) {
  const LaueGroup& laue = reference.group.laue_group();
  const std::vector<ESquared> merged = merge_equivalents(laue, normalise(reference));
  std::vector<ESquared> sample;
  std::ranges::copy_if(common.intensities, std::back_inserter(sample), &ESquared::has_signal);
  std::vector<Correlation> fits(settings.size());
  parallel_for(fits.size(), [&](size_t n) {
    fits[n] = correlation_with(merged, laue, sample, settings[n].change);
  });
  const auto value = [](const Correlation& c) { return std::fmax(c.value(), -1); };
  const size_t best = std::ranges::max_element(fits, {}, value) - fits.begin();
  result.reference_cc = fits[best].value();
  std::vector<Setting> alike;
  for (size_t n = 0; n < settings.size(); ++n) {
    if (laue.contains(settings[n].change * settings[best].change.inverse())) {
      alike.push_back(settings[n]);
    }
  }
  // Unrelated data still share their epsilons and absences, so a CC above 0 is not enough.
  constexpr double kMinReferenceCc = 0.4;  // to be exceeded by two standard errors
  if (value(fits[best]) >
      kMinReferenceCc + 2 / std::sqrt(static_cast<double>(fits[best].count()))) {
    return alike;
  }
  result.warnings.push_back(
      {"reference_disagrees",
       fmt::format("In no indexing do the intensities correlate clearly with the reference's (at "
                   "best {:.2f}, on {} observations), so they may not be indexed alike. Check that "
                   "it is of this crystal form.",
                   value(fits[best]), fits[best].count())});
  return settings;
}

// The axes that the user means, from the reduced cell: those that the data came in, and those of a
// given cell.
std::vector<BasisChange> users_axes(const SymmetryOptions& options, const CommonIndexing& common) {
  std::vector<BasisChange> all;
  const BasisChange own = common.changes.at(0).inverse();
  const std::optional<Cell>& cell = options.known.cell;
  if (options.keeps_setting && (!cell || options.known.matches(common.cell).empty() ||
                                own.apply(common.cell).distance_to(*cell) < kKnownCellTolerance)) {
    all.push_back(own);
  }
  if (!options.known.group) {
    std::ranges::copy(options.known.matches(common.cell), std::back_inserter(all));
  }
  return all;
}

// The chosen symmetry on the user's axes, if they can bear it. A cell that was only integrated in
// P 1 is nobody's choice, and stays only if it is the conventional one.
std::optional<Setting> in_users_setting(const Setting& chosen, const std::vector<BasisChange>& axes,
                                        const Experiment& first, const KnownCrystal& known) {
  const bool is_chosen =
      known.cell || !first.has_geometry || first.indexed_crystal().group != SpaceGroup();
  for (const BasisChange& change : axes) {
    const auto setting = on_axes(chosen, change);
    if (setting && (setting->group == chosen.group || (is_chosen && !known.group))) return setting;
  }
  return std::nullopt;
}

void admit_twins(std::vector<SpaceGroup> groups, SymmetryResult& result) {
  if (groups.empty()) return;
  std::vector<std::string> names(groups.size());
  std::ranges::transform(groups, names.begin(), &SpaceGroup::name);
  result.warnings.push_back(
      {"twinning",
       fmt::format("No group with the symmetry of {} has these absences. They are those of a twin "
                   "that mimics it, in one of {}: try them as --space-group.",
                   result.group.name(), fmt::join(names, ", "))});
  result.twin_candidates = std::move(groups);
}

void check_known_group(const LaueGroup& laue, SymmetryResult& result) {
  const auto same =
      std::ranges::find(result.candidates, result.group.number(), &SpaceGroup::number);
  if (score_laue_group(laue, result.elements) < -kDecisive) {
    result.warnings.push_back(
        {"space_group_doubtful",
         fmt::format("The intensities lack the symmetry of the given group {}; they suggest {}.",
                     result.group.name(), result.laue_groups.front().group.name())});
  } else if (same == result.candidates.end()) {
    result.warnings.push_back(
        {"space_group_doubtful",
         fmt::format("The absences speak against the given group {}; they suggest {}.",
                     result.group.name(), result.candidates.front().name())});
  }
  if (same == result.candidates.end()) {
    result.candidates = {result.group};
  } else {
    *same = result.group;
  }
}

}  // namespace

void SymmetryResult::apply(std::vector<Sweep>& sweeps) const {
  parallel_for(sweeps.size(), [&](size_t n) {
    sweeps[n].change_basis(changes[n], group);
    constrain_cell(sweeps[n].experiment.indexed_crystal());
  });
}

GroupChoice choose_space_group(const LaueGroup& laue, const Cell& reduced,
                               const std::vector<ESquared>& intensities, Probe probe,
                               const std::vector<Setting>& known) {
  const SpaceGroupSearch search(laue, reduced, intensities, probe);
  if (known.empty()) return {search.best(SpaceGroup()), search.candidates()};
  const SpaceGroup& group = known.front().group;
  std::vector<SpaceGroup> candidates = search.candidates();
  if (std::ranges::find(candidates, group) == candidates.end()) candidates = {group};
  return {search.best_of(known), candidates};
}

void admit_twin_subgroups(const std::vector<Sweep>& sweeps, const ResolutionRange& range,
                          SymmetryResult& result) {
  const CommonIndexing common = index_consistently(sweeps, range);
  const auto laue = result.group.laue_group().in_basis(common.changes.at(0));
  if (!laue || !result.twin_candidates.empty()) return;
  std::vector<Scored<LaueGroup>> equals{{*laue, 0}};
  std::vector<std::string> names;
  for (const LaueGroup& subgroup : laue->subgroups()) {
    if (2 * subgroup.order() != laue->order()) continue;
    equals.push_back({subgroup, 0});
    const SpaceGroupSearch search(subgroup, common.cell, common.intensities,
                                  sweeps[0].experiment.beam.probe);
    for (const SpaceGroup& group : search.candidates()) {
      if (std::ranges::count(names, group.name()) > 0) continue;
      names.push_back(group.name());
      result.twin_candidates.push_back(group);
    }
  }
  if (names.empty()) return;
  result.laue_groups = probabilities(equals, common.cell);
  std::erase_if(result.warnings, [](const Warning& w) { return w.code == "laue_group_uncertain"; });
  result.warnings.push_back(
      {"laue_group_uncertain",
       fmt::format(
           "The L test shows a twin, so the symmetry of {} may be that of the twin and not of "
           "the crystal. These subgroups are candidates too: {}. Try them as --space-group.",
           result.group.name(), fmt::join(names, ", "))});
}

SymmetryResult find_symmetry(const std::vector<Sweep>& sweeps, const SymmetryOptions& options) {
  const CommonIndexing common = index_consistently(sweeps, options.range, options.known.group);
  const Experiment& first = sweeps.at(0).experiment;
  const LaueGroup lattice = lattice_symmetry(common.cell, kObliquityTolerance);
  SymmetryResult result{.elements = score_elements(lattice, common.intensities)};
  const auto ranked = rank_laue_groups(lattice, common.cell, result.elements);
  result.laue_groups = probabilities(ranked, common.cell);

  const auto& [known_cell, known_group] = options.known;
  const std::vector<BasisChange> axes = users_axes(options, common);
  std::vector<Setting> known;
  if (known_group) {
    known = known_settings(*known_group, known_cell, common.cell);
    std::ranges::stable_partition(
        known, [&](const Setting& s) { return std::ranges::count(axes, s.change) > 0; });
    if (options.reference != nullptr) {
      known = settings_like_reference(*options.reference, known, common, result);
    }
    keep_likeliest_laue_group(known, common.cell, result.elements);
  }
  const LaueGroup laue = known_group ? reduced_laue_group(known.front()) : ranked.front().value;
  const SpaceGroupSearch search(laue, common.cell, common.intensities, first.beam.probe);
  const Setting best =
      known_group ? search.best_of(known) : search.best(first.indexed_crystal().group);
  const auto kept = options.reference == nullptr
                        ? in_users_setting(best, axes, first, options.known)
                        : std::nullopt;
  const Setting chosen = kept.value_or(best);
  result.group = chosen.group;
  result.candidates =
      search.candidates(chosen.group != best.group ? std::optional(chosen.change) : std::nullopt);
  for (const BasisChange& change : common.changes) result.changes.push_back(chosen.change * change);

  const bool is_laue_sure = result.laue_groups.front().probability >= kMinLaueProbability;
  if (!known_group) admit_twins(search.twins(laue, common.cell, is_laue_sure), result);
  if (known_cell && !known_group && options.known.matches(common.cell).empty()) {
    result.warnings.push_back(
        {"cell_not_applied",
         fmt::format("The given cell is not that of the reflections' lattice, whose reduced cell "
                     "is {}, so it is not applied.",
                     common.cell.text())});
  }
  if (known_group) {
    check_known_group(laue, result);
  } else if (result.laue_groups.size() > 1 && !is_laue_sure) {
    const LaueScore& rival = result.laue_groups[1];
    result.warnings.push_back(
        {"laue_group_uncertain",
         fmt::format(
             "The intensities do not settle the Laue group: {} has a probability of {:.2f}, "
             "and {} of {:.2f}. Collect more of the sphere, or give --space-group.",
             result.laue_groups[0].group.name(), result.laue_groups[0].probability,
             rival.group.name(), rival.probability)});
  }
  return result;
}

}  // namespace harker
