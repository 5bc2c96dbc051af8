// A phase's probability as Hendrickson and Lattman's coefficients (1970, Acta Cryst. B26, 136):
// ln P = A cos(phi) + B sin(phi) + C cos(2 phi) + D sin(2 phi).
#pragma once

#include "harker/model/grid.h"

namespace harker {

struct PhaseProbability {
  /// A + iB, and C + iD.
  Complex once, twice;
  /// For a centric reflection, exp(i phi) of one of its two phases; else 0.
  Complex centric;

  struct Moments {
    /// The logarithm of the mean of exp(ln P) over the phases that are allowed.
    double log_mean = 0;
    /// The expected exp(i phi), whose length is the figure of merit, and exp(2 i phi).
    Complex first, second;
  };
  /// Those of this probability times exp(Re(conj(extra) exp(i phi))).
  Moments moments(const Complex& extra = 0) const;
};

/// exp(i phi) of an allowed phase of a centric reflection; 0 for an acentric one.
Complex centric_phase(const UnitCell& crystal, const Vec3& s);

}  // namespace harker
