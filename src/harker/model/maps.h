#pragma once

#include "harker/model/model_fit.h"

namespace harker {

/// Sigma-A weighted map coefficients (Read 1986, Acta Cryst. A42, 140), for each of the fit's
/// reflections and on the data's scale.
struct MapCoefficients {
  /// 2mFo - DFc, or mFo if centric; mFo - DFc; DFc; and Fc.
  std::vector<Complex> best, difference, model, calculated;
  /// m (F(+) - F(-)), with the model's phase less 90 degrees; empty without enough Bijvoet pairs.
  std::vector<Complex> anomalous;
  /// The figures of merit, m.
  std::vector<double> merits;
};

MapCoefficients map_coefficients(const ModelFit& fit);

/// Makes maps of the whole cell, on a grid that obeys the group.
class MapMaker {
 public:
  explicit MapMaker(const Observed& observed);
  Grid3 map_of(std::span<const Complex> coefficients) const;

 private:
  const Observed& observed_;
  GridLayout layout_;
  ReflectionTransform transform_;
};

/// The real-space correlation (RSCC) of two maps at the grid points near each residue's atoms.
std::vector<double> residue_correlations(const Model& model, const Grid3& first,
                                         const Grid3& second, double d_min);

}  // namespace harker
