#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"
#include "harker/crystal/known_crystal.h"
#include "harker/index/assign.h"
#include "harker/index/bravais.h"
#include "harker/index/satellites.h"

namespace harker {

class Accelerator;

struct IndexOptions {
  KnownCrystal known;
  /// One of indexer_names(), or "auto".
  std::string indexer = "auto";
  /// In angstroms; by default estimated from the spots.
  std::optional<double> max_cell;
  Accelerator* accelerator = nullptr;
  /// Whether a rotation axis or a beam centre that is far off may be searched for.
  bool repairs = true;
};

struct IndexResult {
  /// With refined geometry and a crystal: in the known group if there is one and the metric leaves
  /// no doubt how it lies, and otherwise in the reduced triclinic cell.
  Sweep sweep;
  size_t indexed = 0;
  std::array<double, 3> rmsd{};
  /// The indexer that found the lattice, and why it was picked.
  std::string indexer, reason;
  std::vector<BravaisCandidate> bravais;
  /// The spots that were taken for ice, and those of each of the experiment's other lattices.
  size_t ice_spots = 0;
  std::vector<size_t> others_indexed;
  std::optional<Satellites> satellites;
  std::vector<Warning> warnings;
};

/// Finds the lattices in a sweep's spots; the strongest becomes its crystal. NoResult if there is
/// none.
IndexResult index_sweep(Sweep sweep, const IndexOptions& options = {});

}  // namespace harker
