// Laue group and space group determination from unmerged intensities.
#pragma once

#include <vector>

#include "harker/core/error.h"
#include "harker/crystal/known_crystal.h"
#include "harker/crystal/setting.h"
#include "harker/scale/observations.h"
#include "harker/symmetry/laue_scores.h"

namespace harker {

struct SymmetryOptions {
  KnownCrystal known;
  ResolutionRange range;
  /// Merged data whose indexing is to be adopted. Their cell and Laue group must be in `known`.
  const MergedData* reference = nullptr;
  /// Whether the first sweep's basis is someone's choice, to be kept unless the symmetry forbids
  /// it.
  bool keeps_setting = false;
};

struct LaueScore {
  /// The Laue group is named by its symmorphic Sohncke group, such as P 4 2 2.
  SpaceGroup group;
  Cell cell;
  /// Its probability among the Laue groups that the lattice allows.
  double probability = 0;
};

struct SymmetryResult {
  SpaceGroup group;
  /// The groups that the absences cannot tell from the chosen one, which is among them.
  std::vector<SpaceGroup> candidates;
  /// The change from each sweep's own basis to the group's.
  std::vector<BasisChange> changes;
  /// The lattice's symmetry elements, in the reduced basis.
  std::vector<ElementScore> elements;
  /// The possible Laue groups, the likeliest first.
  std::vector<LaueScore> laue_groups;
  /// The correlation of E^2 with the reference's, in the indexing that was adopted.
  double reference_cc = kNotMeasured;
  /// If the L test or the absences show a twin: the groups of lower order that may be its
  /// own.
  std::vector<SpaceGroup> twin_candidates;
  std::vector<Warning> warnings;

  /// Reindexes the sweeps, and gives them the group and a cell that obeys it.
  void apply(std::vector<Sweep>& sweeps) const;
};

struct GroupChoice {
  Setting setting;
  /// The groups that the absences cannot tell from the chosen one, which is among them.
  std::vector<SpaceGroup> candidates;
};

/// The space group from the absences, for intensities in a reduced cell whose Laue group is
/// settled. If there are settings of a known group, the absences only choose among them.
GroupChoice choose_space_group(const LaueGroup& laue, const Cell& reduced,
                               const std::vector<ESquared>& intensities, Probe probe,
                               const std::vector<Setting>& known);

/// For sweeps in the result's group that the L test shows to be twinned. A perfect twin has the
/// higher symmetry exactly, so each Laue subgroup of index 2 becomes as probable as the group, and
/// those of its space groups that the absences allow become candidates, with a warning.
void admit_twin_subgroups(const std::vector<Sweep>& sweeps, const ResolutionRange& range,
                          SymmetryResult& result);

/// Finds the Laue group from the correlations of the intensities, and then the space group from the
/// absences. A known group is kept, and the intensities only choose its setting. Throws NoResult if
/// the lattice cannot have that group.
SymmetryResult find_symmetry(const std::vector<Sweep>& sweeps, const SymmetryOptions& options = {});

}  // namespace harker
