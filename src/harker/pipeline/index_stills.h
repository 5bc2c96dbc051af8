// Indexing stills from their spots alone, and from bare reciprocal vectors.
#pragma once

#include "harker/pipeline/dataset.h"

namespace harker {

struct IndexedStills {
  /// One sweep of one frame for each crystal, as DIALS has them. It is empty on failure.
  std::vector<Sweep> sweeps;
  /// The calibrated geometry of each set of stills.
  std::vector<Experiment> geometries;
  /// Empty for a list of vectors, which has no frames.
  std::optional<StillsReport> statistics;
  size_t spots = 0;
  std::vector<LatticeReport> lattices;
  std::optional<CrystalReport> crystal;
};

IndexedStills index_stills(const Dataset& dataset, const IntegrationOptions& options,
                           Context& context);

/// The file has a cell on its first line, and then one reciprocal vector on each.
IndexedStills index_vector_list(const std::filesystem::path& path, const KnownCrystal& known,
                                const IntegrationOptions& options, Context& context);

}  // namespace harker
