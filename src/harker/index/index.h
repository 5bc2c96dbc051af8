// Autoindexing of a rotation sweep.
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
  /// The indexer is one of indexer_names(), or "auto".
  std::string indexer = "auto";
  /// The longest cell edge to look for, in angstroms; by default it is estimated from the spots.
  std::optional<double> max_cell;
  Accelerator* accelerator = nullptr;
  /// Whether a rotation axis or a beam centre that is far off may be searched for.
  bool repairs = true;
};

struct IndexResult {
  /// The sweep, with refined geometry and a crystal. That is in the known group if there is one and
  /// the metric leaves no doubt of its setting, and otherwise in the reduced triclinic cell.
  Sweep sweep;
  size_t indexed = 0;
  /// The r.m.s.d. of the spots from their predictions: x and y in pixels, and z in frames.
  std::array<double, 3> rmsd{};
  /// The indexer that found the lattice, and why it was picked.
  std::string indexer, reason;
  std::vector<BravaisCandidate> bravais;
  /// The numbers of spots that were taken for ice, and that each of the other lattices indexes.
  size_t ice_spots = 0;
  std::vector<size_t> others_indexed;
  std::optional<Satellites> satellites;
  std::vector<Warning> warnings;
};

/// Finds the lattices in a sweep's spots, and makes the strongest its crystal, or throws NoResult.
IndexResult index_sweep(Sweep sweep, const IndexOptions& options = {});

}  // namespace harker
