// The statistics of a refinement, as the Protein Data Bank asks for them.
#pragma once

#include "harker/rebuild/finish.h"

namespace harker {

struct RefinementRecord {
  const Model& model;
  const Agreement& agreement;
  const Finishing& finishing;
  Probe probe;

  /// The PDBx categories, for the data block of the model's file.
  std::string cif() const;
  /// The lines of REMARK 2 and REMARK 3.
  std::vector<std::string> remarks() const;
};

}  // namespace harker
