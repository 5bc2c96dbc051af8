#pragma once

#include "harker/diagnose/diagnosis.h"
#include "harker/model/inspection.h"
#include "harker/model/refine_atoms.h"

#include "harker/mr/place.h"
#include "harker/mr/verdict.h"

namespace harker {

/// The merged reflections that a model is held against.
struct DataReport {
  /// Empty if this run merged them.
  std::string file;
  std::vector<std::string> labels;
  size_t reflections = 0, free = 0;
  double d_max = 0, d_min = 0;
  TwinTest twinning;
  std::vector<WilsonPoint> wilson;
};

struct ModelReport {
  Verdict verdict = Verdict::wrong;
  Placement placement;
  std::optional<Agreement> placed, refined;
  /// Of the refined model, if there is one.
  RefinedAtoms atoms;
  std::optional<Inspection> findings;
};

}  // namespace harker
