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
  /// Data whose indexing is to be adopted. Their cell and Laue group are the known ones.
  const MergedData* reference = nullptr;
};

struct LaueScore {
  /// The group with rotations only, such as P 4 2 2, and its cell.
  SpaceGroup group;
  Cell cell;
  /// Among the Laue groups that the lattice allows.
  double probability = 0;
};

struct SymmetryResult {
  SpaceGroup group;
  /// The groups that the absences cannot tell from the chosen one, which is among them.
  std::vector<SpaceGroup> candidates;
  /// From each sweep's own basis to the group's.
  std::vector<BasisChange> changes;
  /// In the reduced basis.
  std::vector<ElementScore> elements;
  /// The likeliest first.
  std::vector<LaueScore> laue_groups;
  /// The correlation of E^2 with the reference's, in the indexing that was adopted.
  double reference_cc = kNotMeasured;
  std::vector<Warning> warnings;

  /// Gives the sweeps the group, its indexing and a cell that obeys it.
  void apply(std::vector<Sweep>& sweeps) const;
};

struct GroupChoice {
  Setting setting;
  /// As in SymmetryResult.
  std::vector<SpaceGroup> candidates;
};

/// The space group from the absences, for intensities in a reduced cell whose Laue group is
/// settled. If there are settings of a known group, the absences only choose among them.
GroupChoice choose_space_group(const LaueGroup& laue, const Cell& reduced,
                               const std::vector<Normalised>& intensities, Probe probe,
                               const std::vector<Setting>& known);

/// The Laue group from the integrated intensities, then the space group from the absences. A known
/// group is kept; the intensities then say only how it lies. NoResult if the lattice cannot have
/// it.
SymmetryResult find_symmetry(const std::vector<Sweep>& sweeps, const SymmetryOptions& options = {});

}  // namespace harker
