#pragma once

#include "harker/pme/exclusions.h"
#include "harker/pme/mesh_setup.h"
#include "harker/pme/screened_pairs.h"

namespace harker {

/// The cut-off is capped at 6 / alpha, where erfc is 2e-17 and further pairs change nothing.
inline DirectSetup direct_setup(const PmeParameters& parameters) {
  return {parameters.alpha, std::min(parameters.cutoff, 6 / parameters.alpha), kCoulomb};
}

/// The real-space sum, the exclusions and the self term on the CPU. Each atom sums over all its own
/// neighbours, without Newton's third law, so the bits do not depend on the number of threads.
class CpuDirect {
 public:
  explicit CpuDirect(const PmeParameters& parameters)
      : setup_(direct_setup(parameters)), screened_(setup_.alpha, setup_.cutoff) {}

  /// Adds to the request's forces and potentials, and returns the frame's energy and virial.
  template <class Real>
  PackedTotals add(const PmeRequest<Real>& request, size_t frame, const ExclusionList& exclusions);

 private:
  /// Returns false if the atom coincides with a charge that it does not exclude.
  bool sum_at(int32_t atom, PairVectors& pairs, std::span<const Exclusion> exclusions,
              AtomSums& sums) const;

  DirectSetup setup_;
  ScreenedCoulomb screened_;
  SpatialIndex index_;
  CpuRows rows_;
  std::vector<double> charges_;
  Scratch<AtomSums> sums_;
};

}  // namespace harker
