#pragma once

#include "harker/core/memory.h"
#include "harker/pme/mesh_loops.h"

namespace harker {

/// The reciprocal-space sum on the CPU, one frame at a time. Its bits do not depend on the threads.
template <class Real>
class CpuMesh {
 public:
  CpuMesh(const MeshSetup<Real>& setup, bool measure_plans);

  /// Spreads the charges onto the grid. Throws InputError for an invalid position or charge.
  void spread(const PmeRequest<Real>& request, size_t frame, const MeshCell& cell);
  FftGrid<Real>& grid() { return grid_; }
  /// Multiplies the transformed grid by the influence function. Unwanted totals are zero.
  PackedTotals solve(const MeshCell& cell, bool wants_totals);
  /// Interpolates forces and potentials for the atoms of the last spread().
  void gather(const PmeRequest<Real>& request, size_t frame, const MeshCell& cell);

 private:
  void sort_atoms(const PmeRequest<Real>& request, size_t frame, const MeshCell& cell);
  std::span<const MeshAtom<Real>> atoms_of(int plane) const;
  /// Calls work(begin, end) on one slab of z planes per thread, with about equal work in each.
  void for_each_slab(const std::function<void(int, int)>& work) const;
  void spread_slab(int begin, int end);
  /// fold() adds a padded plane's halo onto its periodic copy, in grid_; unfold() fills the halo.
  void fold(int plane);
  void unfold(int plane);

  MeshSetup<Real> setup_;
  MeshLoops<Real> loops_ = MeshLoops<Real>::for_order(setup_.order);
  FftGrid<Real> grid_;
  Scratch<Real> padded_memory_;
  PaddedGrid<Real> padded_;
  Scratch<MeshAtom<Real>> located_, sorted_;
  Scratch<uint32_t> slots_;
  std::vector<size_t> plane_starts_;
  Scratch<GatheredField<Real>> gathered_;
};

/// The index of a frame's first charge, which is 0 if all frames share one set.
template <class Real>
size_t first_charge(const PmeRequest<Real>& request, size_t frame) {
  return request.charges.size == request.frames.positions.size / 3
             ? frame * (request.charges.size / request.frames.count)
             : 0;
}

}  // namespace harker
