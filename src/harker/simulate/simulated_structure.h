#pragma once

#include "harker/experiment/beam.h"
#include "harker/model/model.h"
#include "harker/scale/merged_data.h"

namespace harker {

struct StructureOptions {
  /// The atoms in one molecule, and its copies in the asymmetric unit.
  int atoms = 0, copies = 1;
  uint64_t seed = 1;
  /// The occupancy of the molecule's ligand, which changes neither the packing nor the cell.
  double ligand = 1;
};

/// A crystal of an invented protein, with flat bulk solvent.
struct SimulatedStructure {
  /// The cell is scaled up until the molecules pack. The intensities reach d_min, and have a mean
  /// of 1 at about 3 d_min.
  SimulatedStructure(const StructureOptions& options, const Cell& cell, const SpaceGroup& group,
                     double d_min, double b_iso, Probe probe);

  /// The true intensity, which is zero beyond d_min.
  double intensity(const Miller& hkl) const;
  /// Noisy data with amplitudes and free-R flags. I is `photons` times the true intensity, and
  /// sigma^2 = I + background + (0.02 I)^2.
  MergedData measured(double photons, double background, uint64_t seed) const;

  Model truth;
  /// A search model: one molecule without its ligand, deformed, rotated and with no cell.
  Model search;
  MergedData exact;
};

}  // namespace harker
