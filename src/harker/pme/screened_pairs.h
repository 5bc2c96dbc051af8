#pragma once

#include <vector>

#include "harker/neighbors/cpu_rows.h"
#include "harker/pme/direct_math.h"

namespace harker {

/// erfc(alpha r) / r in SIMD, as 1 / r - erf(alpha r) / r. The second term is smooth in r^2, so a
/// short Chebyshev series gives it, to 1e-14 at best, with no exponential.
class ScreenedCoulomb {
 public:
  ScreenedCoulomb(double alpha, double cutoff);

  /// Sums over the pairs, whose weights are their charges, and overwrites the arrays' padding.
  /// Returns true if any pair is coincident; such a pair gives only the erf term.
  bool sum(PairVectors& pairs, AtomSums& sums) const;

  /// Chebyshev coefficients, in 2 r^2 / cutoff^2 - 1, of u = erf(alpha r) / r and of -u' / r.
  struct Term {
    double value, force_over_r;
  };

 private:
  double cutoff_;
  std::vector<Term> series_;
};

}  // namespace harker
