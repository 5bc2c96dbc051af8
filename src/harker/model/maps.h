#pragma once

#include "harker/model/model_fit.h"

namespace harker {

/// One term for each of the fit's reflections, on the data's scale (Read 1986, Acta Cryst. A42,
/// 140).
struct MapCoefficients {
  /// 2mFo - DFc, or mFo if centric; mFo - DFc; DFc; and Fc.
  std::vector<Complex> best, difference, model, calculated;
  /// m (F(+) - F(-)), a quarter turn behind the model; empty without enough Bijvoet pairs.
  std::vector<Complex> anomalous;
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
  ReflectionWaves waves_;
};

/// For each residue, the correlation of two maps at the points near its atoms.
std::vector<double> residue_correlations(const Model& model, const Grid3& first,
                                         const Grid3& second, double d_min);

}  // namespace harker
