#pragma once

#include "harker/pme/mesh_setup.h"
#include "harker/pme/partners.h"
#include "harker/pme/screened_pairs.h"

namespace harker {

/// With the cut-off brought in to where erfc has sunk below any rounding.
inline DirectSetup direct_setup(const PmeParameters& parameters) {
  return {parameters.alpha, std::min(parameters.cutoff, 6 / parameters.alpha), kCoulomb};
}

/// The direct sum, the scaled pairs and the self term on the CPU. Each atom gathers its own, so the
/// bits do not depend on the threads.
class CpuDirect {
 public:
  explicit CpuDirect(const PmeParameters& parameters)
      : setup_(direct_setup(parameters)), screened_(setup_.alpha, setup_.cutoff) {}

  /// Adds to the request's forces and potentials, and returns the frame's totals.
  template <class Real>
  MeshTotals add(const PmeRequest<Real>& request, size_t frame, const Partners& partners);

 private:
  /// False if it shares its point with a charge that it does not exclude.
  bool sum_at(int32_t atom, NearVectors& near, std::span<const Partner> partners,
              AtomSums& sums) const;

  DirectSetup setup_;
  ScreenedCoulomb screened_;
  AtomIndex index_;
  CpuRows rows_;
  std::vector<double> charges_;
  Scratch<AtomSums> sums_;
};

}  // namespace harker
