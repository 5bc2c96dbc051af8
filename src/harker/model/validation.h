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
  /// The grid has `sampling` points to d_min.
  explicit MapMaker(const Observed& observed, double sampling = 3);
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

/// Calculates the maps of a model from their coefficients, and searches them.
Validated validate_model(const Model& model, const Observed& observed, MapCoefficients terms);

}  // namespace harker
