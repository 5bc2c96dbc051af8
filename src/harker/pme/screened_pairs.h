#pragma once

#include <vector>

#include "harker/neighbors/cpu_rows.h"
#include "harker/pme/direct_math.h"

namespace harker {

/// erfc(alpha r) / r for vector code. What it lacks of 1 / r is smooth in r^2, so a short Chebyshev
/// series gives that to 1e-14, with no exponential.
class ScreenedCoulomb {
 public:
  ScreenedCoulomb(double alpha, double cutoff);

  /// Sets the sums of the charges, which are the weights, at these vectors. Those at the atom's own
  /// point give only the smooth part, and then it returns true. The arrays' padding is overwritten.
  bool sum(NearVectors& near, AtomSums& sums) const;

  /// The series, in 2 r^2 / cutoff^2 - 1, of erf(alpha r) / r and of its slope over -r.
  struct Term {
    double value, fall;
  };

 private:
  double cutoff_;
  std::vector<Term> series_;
};

}  // namespace harker
