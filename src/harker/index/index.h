#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"
#include "harker/crystal/known_crystal.h"
#include "harker/index/bravais.h"

namespace harker {

class Accelerator;

struct IndexOptions {
  KnownCrystal known;
  /// One of indexer_names(), or "auto".
  std::string indexer = "auto";
  /// In angstroms; by default estimated from the spots.
  std::optional<double> max_cell;
  Accelerator* accelerator = nullptr;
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
  std::vector<Warning> warnings;
};

/// Finds the strongest lattice in a sweep's spots. NoResult if there is none.
IndexResult index_sweep(Sweep sweep, const IndexOptions& options = {});

/// Gives each spot the indices that the crystal has there, or none. Returns how many have some.
size_t assign_indices(const Experiment& experiment, std::vector<Spot>& spots);

}  // namespace harker
