#include "harker/molecule/solve_molecule.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/molecule/builder.h"
#include "harker/molecule/triclinic.h"

namespace harker {
namespace {

// In angstroms: atoms are no longer separate peaks in coarser data.
constexpr double kCoarsestAtomic = 1.5;
// In A^3 for the primitive cell, which bounds the time and memory of the search.
constexpr double kLargestCell = 150'000;

// The light elements differ most at low angle, so finer data only blur the choice among them.
MoleculeData for_building(MoleculeData data) {
  constexpr double kBuildingResolution = 0.77;  // angstroms
  // A tiny cell keeps finer data, until it has so many unique reflections.
  constexpr size_t kFewestUnique = 120;
  const Observed observed = all_observed(data.merged_in(data.group));
  const double s2_needed = observed.rows[std::min(kFewestUnique, observed.rows.size()) - 1].s2;
  const double s2_max = std::max(1 / square(kBuildingResolution), 1.001 * s2_needed);
  std::erase_if(data.intensities, [&](const MoleculeData::Intensity& i) {
    return observed.crystal.reciprocal(i.hkl).length_squared() > s2_max;
  });
  return data;
}

// How many times higher than a typical peak the highest may be.
double contrast_of(std::vector<int> elements) {
  std::erase(elements, kHydrogen);
  const auto [lightest, heaviest] = std::ranges::minmax(elements);
  return 1.3 * std::pow(1.0 * heaviest / lightest, 1.3);
}

size_t order_of(const SpaceGroup& group) { return group.operations().size(); }

// The groups worth refining in. A subgroup of the true group fits the phases at least as well, so
// of those that fit nearly as well as the best, the ones with a centre come first.
std::vector<TriclinicSolution::GroupFit> shortlist(std::vector<TriclinicSolution::GroupFit> fits) {
  constexpr double kNearlyAsWell = 0.6;
  constexpr size_t kMaxCentric = 2, kMaxOthers = 3;
  std::vector<TriclinicSolution::GroupFit> chosen;
  for (const bool has_centre : {true, false}) {
    double best = 0;
    size_t count = 0;
    for (const auto& fit : fits) {
      if (fit.group.is_centrosymmetric() != has_centre) continue;
      best = std::max(best, fit.score);
      const bool is_fair =
          order_of(fits.front().group) == 1 || fit.score >= kNearlyAsWell * fits.front().score;
      if (count < (has_centre ? kMaxCentric : kMaxOthers) &&
          ((is_fair && fit.score >= 0.85 * best) || fits.size() == 1)) {
        chosen.push_back(fit);
        ++count;
      }
    }
  }
  if (chosen.empty()) chosen.push_back(fits.front());
  return chosen;
}

// Without phases to go by: the groups that explain the most absences, and have no mirror planes,
// which are rare among molecules.
std::vector<SpaceGroup> likeliest_groups(std::span<const TriclinicSolution::GroupFit> fits,
                                         const MoleculeData& data) {
  constexpr size_t kMaxGroups = 3;
  const std::vector<Miller> all =
      SpaceGroup().unique_reflections(data.cell, 0, 1 / square(kCoarsestAtomic));
  std::multimap<std::pair<ptrdiff_t, bool>, SpaceGroup, std::greater<>> ranked;
  for (const auto& fit : fits) {
    const auto absences =
        std::ranges::count_if(all, [&](const Miller& hkl) { return fit.group.is_absent(hkl); });
    if (order_of(fit.group) > 1) {
      ranked.emplace(std::pair(absences, fit.group.is_sohncke()), fit.group);
    }
  }
  std::vector<SpaceGroup> groups;
  for (const auto& [rank, group] : ranked) {
    if (groups.size() < kMaxGroups && std::ranges::count(groups, group.enantiomorph()) == 0) {
      groups.push_back(group);
    }
  }
  return groups;
}

// Electrons scatter more than once, which leaves a right model a high R1.
double right_r1(Probe probe) { return probe == Probe::electron ? 0.28 : 0.18; }

// Random atoms that are fitted to intensities with no structure reach an R1 of 0.3 to 0.5, and a CC
// in P 1 like the null's.
SolutionVerdict judge(const SolvedMolecule& result, Probe probe) {
  constexpr double kSurelyRight = 0.08, kAboveNull = 0.1, kMinReflectionsPerParameter = 2.5;
  const double right = right_r1(probe), wrong = right + 0.1;
  const MoleculeStatistics& s = result.statistics;
  const bool stands_out = std::ranges::max(result.trials) > mean_of(result.null) + kAboveNull;
  const bool is_determined = static_cast<double>(s.reflections) >
                             kMinReflectionsPerParameter * static_cast<double>(s.parameters);
  if (is_determined && s.r1 < (stands_out ? right : kSurelyRight)) return SolutionVerdict::solved;
  return s.r1 < (stands_out ? wrong : right) ? SolutionVerdict::doubtful
                                             : SolutionVerdict::unsolved;
}

void require_atomic(const MoleculeData& data) {
  constexpr size_t kFewest = 8;
  const Observed observed = all_observed(data.merged_in(data.group));
  if (observed.rows.size() < kFewest) {
    throw NoResult("too_few_reflections",
                   "There are too few reflections to solve a structure from.");
  }
  if (observed.d_min() > kCoarsestAtomic ||
      data.cell.volume() / observed.crystal.centring() > kLargestCell) {
    throw NoResult(
        "structure_unsolved",
        fmt::format(
            "The data reach {:.2f} A, in a primitive cell of {:.0f} A^3. Solving needs {} A "
            "and at most {} A^3: for a macromolecule, use `harker mr` or `harker phase`.",
            observed.d_min(), data.cell.volume() / observed.crystal.centring(), kCoarsestAtomic,
            kLargestCell));
  }
}

// Builds models in the candidate groups, and keeps the best.
class GroupContest {
 public:
  GroupContest(const MoleculeData& data, const MoleculeRequest& request, SolvedMolecule& result)
      : data_(for_building(data)), request_(request), result_(result) {}

  void try_phases(const TriclinicSolution& triclinic,
                  const std::vector<TriclinicSolution::GroupFit>& fits) {
    // An isotropic model this good has nothing left for a lower symmetry to explain.
    constexpr double kSettledR1 = 0.07;
    for (const auto& fit : shortlist(fits)) {
      if (best_ && order_of(fit.group) < best_order() && best_->r1() < kSettledR1) break;
      offer(built(fit.group, triclinic.peaks_in(fit)));
    }
  }

  void try_searches(const TriclinicSolution& triclinic,
                    const std::vector<TriclinicSolution::GroupFit>& fits) {
    for (const SpaceGroup& group : likeliest_groups(fits, data_)) {
      if (best_->r1() < right_r1(data_.probe)) break;
      const auto found = triclinic.search_in(group);
      if (!offer(built(group, found.peaks))) continue;
      result_.trials = found.trials;
      result_.null = found.null;
    }
  }

  /// Heavy atoms can give the first phases a false centre, which hides the true one. A finished
  /// model's phases show it.
  void try_higher_symmetry(TriclinicSolution& triclinic, const std::vector<SpaceGroup>& groups) {
    constexpr double kObeyed = 0.8;
    // Groups that differ only in weak absences fit alike.
    int tries_left = 2;
    triclinic.take_phases(best_->molecule());
    for (const auto& fit : triclinic.fit_groups(groups)) {
      if (order_of(fit.group) <= best_order() || fit.score < kObeyed) continue;
      auto rival = built(fit.group, triclinic.peaks_in(fit));
      rival->finish();
      if (offer(std::move(rival)) || --tries_left == 0) return;
    }
  }

  MoleculeBuilder& best() { return *best_; }

 private:
  size_t best_order() const { return order_of(best_->molecule().crystal.group()); }

  std::unique_ptr<MoleculeBuilder> built(const SpaceGroup& group, std::span<const MapPeak> peaks) {
    auto builder =
        std::make_unique<MoleculeBuilder>(data_, request_.elements, group, request_.accelerator);
    builder->start(peaks);
    std::ranges::find(result_.candidates, group, &SolvedMolecule::Candidate::group)->r1 =
        builder->r1();
    return builder;
  }

  bool offer(std::unique_ptr<MoleculeBuilder> rival) {
    // Half the symmetry doubles the parameters, and must lower R1 by this factor to be believed.
    constexpr double kLowerSymmetryGain = 0.7, kEqualSymmetryGain = 0.97;
    if (best_) {
      const size_t order = order_of(rival->molecule().crystal.group());
      const double gain = order == best_order() ? kEqualSymmetryGain : kLowerSymmetryGain;
      if (rival->r1() >= best_->r1() * (order > best_order() ? 1 / gain : gain)) return false;
    }
    best_ = std::move(rival);
    return true;
  }

  MoleculeData data_;
  const MoleculeRequest& request_;
  SolvedMolecule& result_;
  std::unique_ptr<MoleculeBuilder> best_;
};

}  // namespace

SolvedMolecule solve_molecule(const MoleculeData& data, const MoleculeRequest& request) {
  require_atomic(data);
  TriclinicSolution triclinic(data, contrast_of(request.elements), request.progress);
  SolvedMolecule result{.trials = triclinic.trials(), .null = triclinic.null().scores};
  std::vector<SpaceGroup> groups =
      request.group_is_given ? std::vector{data.group} : groups_like(data.group);
  if (request.group_is_given && data.group.enantiomorph() != data.group) {
    groups.push_back(data.group.enantiomorph());
  }
  const auto fits = triclinic.fit_groups(groups);
  for (const auto& fit : fits) result.candidates.push_back({fit.group, fit.score});
  if (fits.empty()) return result;
  GroupContest contest(data, request, result);
  contest.try_phases(triclinic, fits);
  if (!triclinic.is_clear()) contest.try_searches(triclinic, fits);
  contest.best().finish();
  if (contest.best().molecule().sites.empty()) return result;
  contest.try_higher_symmetry(triclinic, groups);
  MoleculeBuilder* const best = &contest.best();
  best->polish(data);
  result.molecule = best->molecule();
  result.statistics = best->fit().statistics(result.molecule);
  const std::vector<float> differences = best->fit().difference_map().values();
  result.statistics.highest_peak = std::ranges::max(differences);
  result.statistics.deepest_hole = std::ranges::min(differences);
  result.flack = best->fit().flack();
  if (result.flack.value > 0.5) {
    result.molecule = result.molecule.inverted();
    result.flack.value = 1 - result.flack.value;
  }
  result.molecule.gather_and_name();
  result.verdict = judge(result, data.probe);
  return result;
}

}  // namespace harker
