// The phase problem in P 1, and the space group that its solution obeys.
#pragma once

#include "harker/core/progress.h"
#include "harker/dual_space/dual_space.h"
#include "harker/model/in_place.h"
#include "harker/molecule/intensities.h"
#include "harker/molecule/molecule.h"

namespace harker {

class TriclinicSolution {
 public:
  /// Expands the data to P 1, and tries starts until one stands clear of the null or time is up.
  TriclinicSolution(const MoleculeData& data, double contrast, const Progress& progress);

  /// Whether the best trial is surely a solution.
  bool is_clear() const;
  /// The CC of each trial, and those of trials on shuffled intensities.
  const std::vector<double>& trials() const { return trials_; }
  const NullScores& null() const { return null_; }

  /// Replaces the phases by those of a model.
  void take_phases(const Molecule& molecule);

  struct GroupFit {
    SpaceGroup group;
    /// The mean correlation of the map with its images under the operations, at the best origin.
    double score = 0;
    /// That origin, in the P 1 map.
    Vec3 origin;
  };
  /// The fit of each of the groups whose absences are weak, by falling score.
  std::vector<GroupFit> fit_groups(std::span<const SpaceGroup> groups) const;
  /// The peaks of the map, averaged over the group and recycled in it.
  std::vector<MapPeak> peaks_in(const GroupFit& fit) const;

  struct GroupSearch {
    SpaceGroup group;
    std::vector<double> trials, null;
    std::vector<MapPeak> peaks;
  };
  /// Searches anew within a group, where incomplete or coarse data have fewer unknowns to settle.
  GroupSearch search_in(const SpaceGroup& group) const;

 private:
  DualSpaceProblem problem_in(const SpaceGroup& group, double sampling) const;
  void expand(const MoleculeData& data);
  /// The solution's term at any reciprocal-lattice point; 0 outside the data.
  Complex term_at(const Vec3& s) const;
  GroupFit fit_group(const SpaceGroup& group) const;

  UnitCell crystal_;
  DualSpaceProblem problem_;
  std::vector<Miller> indices_;
  /// For every index within the limits, 1 plus its row, negative for a Friedel mate; 0 if it has
  /// none.
  std::vector<int> rows_;
  Miller limits_;
  DualSpaceTrial best_;
  std::vector<double> trials_;
  NullScores null_;
};

/// The tabulated groups on the same axes with this one's Laue group and centring.
std::vector<SpaceGroup> groups_like(const SpaceGroup& group);

}  // namespace harker
