// Isomorphous differences between two sets of amplitudes.
#pragma once

#include "harker/model/validation.h"

namespace harker {

/// How alike two data sets are.
struct Isomorphism {
  /// The operator that took the data into the reference's indexing.
  BasisChange reindexing;
  size_t reflections = 0;
  /// sum |F - F_ref| / sum F_ref after scaling, and the correlation of the normalised amplitudes
  /// with their noise taken out.
  double r_iso = kNotMeasured, cc = kNotMeasured;
  /// The furthest that the change of cell moves the end of an edge or a face's diagonal, in A.
  double cell_change = 0;
  double mean_weight = kNotMeasured;
};

struct Differences {
  Isomorphism isomorphism;
  /// For each of the reference's rows: F - F_ref, the sigma of F, and the weight that makes it the
  /// expected true difference. The weight is 0 where the data lack the reflection.
  struct Row {
    double value = 0, sigma = 0, weight = 0;
  };
  std::vector<Row> rows;
};

/// Takes the data into the reference's indexing, scales them to it anisotropically, and weights the
/// differences after Ursby and Bourgeois (1997), Acta Cryst. A53, 564. NoResult if the two are not
/// of one lattice and Laue group, or share too few reflections.
Differences isomorphous_differences(const MergedData& data, const Observed& reference);

/// The coefficients m w (F - F_ref) exp(i phi), with the phases of the reference's model.
std::vector<Complex> difference_coefficients(const Differences& differences,
                                             const MapCoefficients& phases);

/// The amplitudes F_ref + (w / <w>) (F - F_ref) / occupancy of the pure changed state (Genick et
/// al. 1997, Science 275, 1471). Those that come out negative are left out.
MergedData extrapolated(const Differences& differences, const Observed& observed,
                        const MergedData& reference, double occupancy);

}  // namespace harker
