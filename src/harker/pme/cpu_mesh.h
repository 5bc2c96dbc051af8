#pragma once

#include "harker/core/memory.h"
#include "harker/pme/mesh_loops.h"

namespace harker {

/// The mesh's stages on the CPU, for one frame at a time. The bits do not depend on the threads.
template <class Real>
class CpuMesh {
 public:
  CpuMesh(const MeshSetup<Real>& setup, bool measure_plans);

  /// An InputError for a position or a charge that is not sound.
  void spread(const PmeRequest<Real>& request, size_t frame, const MeshCell& cell);
  FftGrid<Real>& grid() { return grid_; }
  /// Between the grid's two transforms. The totals are zero unless they are wanted.
  MeshTotals solve(const MeshCell& cell, bool wants_totals);
  /// For the atoms that were spread.
  void gather(const PmeRequest<Real>& request, size_t frame, const MeshCell& cell);

 private:
  void sort_atoms(const PmeRequest<Real>& request, size_t frame, const MeshCell& cell);
  std::span<const MeshAtom<Real>> atoms_of(int plane) const;
  /// Calls work(begin, end) on slabs of planes that are about equally much work, one for each
  /// thread.
  void for_each_slab(const std::function<void(int, int)>& work) const;
  void spread_slab(int begin, int end);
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
  Scratch<Gathered<Real>> gathered_;
};

/// A frame's charges, which all frames may share.
template <class Real>
size_t first_charge(const PmeRequest<Real>& request, size_t frame) {
  return request.charges.size == request.frames.positions.size / 3
             ? frame * (request.charges.size / request.frames.count)
             : 0;
}

}  // namespace harker
