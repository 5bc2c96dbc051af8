#pragma once

#include "harker/diagnose/diagnosis.h"
#include "harker/model/refine_atoms.h"
#include "harker/model/validation.h"
#include "harker/mr/place.h"
#include "harker/mr/verdict.h"
#include "harker/rebuild/finish.h"

namespace harker {

/// The merged reflections that a model is held against.
struct DataReport {
  /// The file of the reflections. It is empty if this job merged them.
  std::string file;
  std::vector<std::string> labels;
  size_t reflections = 0, free = 0;
  double d_max = 0, d_min = 0;
  TwinTest twinning;
  std::vector<WilsonPoint> wilson;
};

struct ModelReport {
  Verdict verdict = Verdict::wrong;
  ModelPlacement placement;
  std::optional<Agreement> placed, refined;
  /// The refined model. It has no atoms if the placement was not worth refining.
  RefinedAtoms atoms;
  /// Empty unless the model was refined with restraints.
  std::optional<Finishing> finishing;
  std::optional<Validation> findings;
};

struct ResidueConcern {
  uint32_t residue;
  std::vector<std::string> reasons;
};

/// The residues, waters aside, that fit the map poorly or have flawed geometry: those with the most
/// reasons first, and then the worst fitting.
std::vector<ResidueConcern> residues_to_look_at(const ModelReport& report);

}  // namespace harker
