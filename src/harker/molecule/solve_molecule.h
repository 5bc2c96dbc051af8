// From a small molecule's intensities and its elements to the refined structure.
#pragma once

#include "harker/core/progress.h"
#include "harker/dual_space/solution_verdict.h"
#include "harker/molecule/intensities.h"
#include "harker/molecule/molecule.h"

namespace harker {

class Accelerator;

struct MoleculeRequest {
  std::vector<int> elements;
  /// If the user gave the group, only it and its enantiomorph are tried.
  bool group_is_given = false;
  Progress progress;
  Accelerator* accelerator = nullptr;
};

struct SolvedMolecule {
  struct Candidate {
    SpaceGroup group;
    /// How well the P 1 phases obey the group, and R1 with isotropic atoms if it was refined.
    double score = 0, r1 = kNotMeasured;
  };

  SolutionVerdict verdict = SolutionVerdict::unsolved;
  /// The CC of each trial in P 1, and of those on shuffled intensities.
  std::vector<double> trials, null;
  std::vector<Candidate> candidates;
  Molecule molecule;
  MoleculeStatistics statistics;
  Measured flack;
};

/// NoResult if the data are too few or too coarse to try.
SolvedMolecule solve_molecule(const MoleculeData& data, const MoleculeRequest& request);

}  // namespace harker
