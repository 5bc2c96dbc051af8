#pragma once

#include "harker/experiment/beam.h"
#include "harker/model/model.h"
#include "harker/scale/merged_data.h"

namespace harker {

struct StructureOptions {
  /// Of one molecule; with none, there is no structure.
  int atoms = 0, copies = 1;
  uint64_t seed = 1;
};

/// A crystal of an invented protein, in flat solvent.
struct SimulatedStructure {
  /// The cell grows, in its proportions, until the molecules fit. The intensities reach d_min, and
  /// have a mean of 1 at a third of that resolution.
  SimulatedStructure(const StructureOptions& options, const Cell& cell, const SpaceGroup& group,
                     double d_min, double b, Probe probe);

  /// Zero beyond d_min.
  double intensity(const Miller& hkl) const;
  /// With the noise of so many photons to a unit of intensity over this background, and of 2%.
  MergedData measured(double photons, double background, uint64_t seed) const;

  Model truth;
  /// One molecule without its ligand: bent, turned and with no cell.
  Model search;
  MergedData exact;
};

}  // namespace harker
