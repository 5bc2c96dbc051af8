// PME's analytical force error for uncorrelated charges, and the parameters that it favours.
#pragma once

#include "harker/core/vector.h"
#include "harker/pme/pme.h"

namespace harker {

struct ChargeSystem {
  /// The cell's vectors, as rows.
  Mat3 cell;
  double atoms = 0;
  /// The sum of q^2, in e^2.
  double sum_q2 = 0;

  /// A sorted sample of pair distances. It reveals the local density of a droplet in a large cell.
  std::vector<double> distances;

  /// The expected number of neighbours of an atom.
  double pairs_within(double cutoff) const;
  double volume() const { return std::abs(cell.determinant()); }
  double spacing() const { return std::cbrt(volume() / atoms); }
};

/// The fastest parameters whose estimated r.m.s. force error is within `limit`, in kJ/mol/angstrom,
/// or else the most accurate. Non-zero fields of `fixed` are kept.
PmeParameters estimate_parameters(const ChargeSystem& system, double limit,
                                  const PmeParameters& fixed);

}  // namespace harker
