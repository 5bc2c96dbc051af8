#pragma once

#include "harker/model/blobs.h"
#include "harker/model/contacts.h"
#include "harker/model/maps.h"

namespace harker {

/// What the maps and the crystal packing say about a model.
struct Validation {
  /// The real-space correlation (RSCC) of each residue, between the 2mFo-DFc and DFc maps.
  std::vector<double> correlations;
  std::vector<Blob> blobs;
  /// The peaks of the anomalous difference map; absent if the data have too few Bijvoet pairs.
  std::optional<std::vector<Blob>> anomalous_peaks;
  Packing packing;
};

struct Maps {
  MapCoefficients coefficients;
  Grid3 best, difference;  // 2mFo-DFc and mFo-DFc
};

/// Makes maps from coefficients that go with the rows of the data, which must outlive it.
class MapMaker {
 public:
  explicit MapMaker(const Observed& observed);
  Grid3 operator()(std::vector<Complex> coefficients) const;

 private:
  const Observed& observed_;
  GridLayout layout_;
  ReflectionTransform transform_;
};

struct Validated {
  Maps maps;
  Validation findings;
};

/// Calculates the maps and searches them. The fit's scales must be up to date for this model.
Validated validate_model(const Model& model, const ModelFit& fit);

}  // namespace harker
