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

/// The `anomalous` coefficients that go with the others.
std::vector<Complex> anomalous_terms(std::span<const Amplitude> rows,
                                     const MapCoefficients& others);

}  // namespace harker
