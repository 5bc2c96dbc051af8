#pragma once

#include "harker/model/blobs.h"
#include "harker/model/contacts.h"
#include "harker/model/maps.h"

namespace harker {

/// What the maps and the packing say of a model.
struct Inspection {
  /// For each residue: of the 2mFo-DFc map with the model's.
  std::vector<double> correlations;
  std::vector<Blob> blobs;
  /// Empty without Bijvoet pairs.
  std::optional<std::vector<Blob>> anomalous_peaks;
  Packing packing;
};

struct Maps {
  MapCoefficients coefficients;
  Grid3 best, difference;
};

struct Inspected {
  Maps maps;
  Inspection findings;
};

/// The fit is settled on the model.
Inspected inspect(const Model& model, const ModelFit& fit);

}  // namespace harker
