// Single-wavelength anomalous diffraction (SAD): from Bijvoet pairs to a map, with no model.
#pragma once

#include "harker/dual_space/solution_verdict.h"
#include "harker/phasing/density_modification.h"
#include "harker/phasing/sad_likelihood.h"
#include "harker/phasing/substructure.h"

namespace harker {

struct SadRequest {
  int element = 0;
  /// The residues in the asymmetric unit, and about how many sites they have if that is known.
  size_t residues = 0;
  std::optional<size_t> sites;
  /// The candidate space groups; enantiomorphs are tried whether listed or not.
  std::vector<SpaceGroup> groups;
  ResolutionRange range;
  Progress progress;
  Accelerator* accelerator = nullptr;
};

/// What the report says of a phasing.
struct SadSummary {
  SolutionVerdict verdict = SolutionVerdict::unsolved;
  AnomalousScatterer scatterer;
  Substructure search;
  /// The refined sites, the strongest first, in the hand and group that were chosen.
  Model sites;
  double llg = kNotMeasured, solvent_fraction = kNotMeasured, d_min = kNotMeasured;
  /// The mean figures of merit before and after density modification.
  double sad_fom = kNotMeasured, fom = kNotMeasured;
  /// The LLG of density modification in the chosen hand, and in the other.
  std::array<double, 2> hands{kNotMeasured, kNotMeasured};
  std::vector<std::string> notes;
};

struct SadResult {
  SadSummary summary;
  /// These are empty if it is unsolved. The phases go with the rows.
  Observed observed;
  std::vector<PhaseProbability> sad_phases;
  ModifiedPhases modified;
};

/// The part of the reflections that are acentric and have both mates.
double bijvoet_completeness(const MergedData& data);
/// The part of the crystal that so many residues leave to the solvent.
double solvent_fraction_for(size_t residues, const UnitCell& crystal);

SadResult phase_by_sad(const MergedData& data, const SadRequest& request);

}  // namespace harker
