// One frame's neighbour list on the CPU. Rows are found in slot order, and stored in atom order.
#pragma once

#include "harker/neighbors/candidates.h"

namespace harker {

/// The vectors from one atom to its neighbours, unsorted. The arrays have kSimdPadding to spare.
struct PairVectors {
  size_t count = 0;
  /// `weights` is workspace for the visitor.
  Scratch<double> x, y, z, weights;
  Scratch<int32_t> index;
};

class CpuRows {
 public:
  /// Writes k entries for each selected atom.
  void nearest(const SpatialIndex& index, size_t k, NeighborEntry* entries);
  /// Writes each selected atom's row length and returns their sum. Stops once that passes `limit`.
  size_t count_pairs(const SpatialIndex& index, const NeighborQuery& query, size_t limit,
                     int64_t* sizes);
  void list_pairs(const SpatialIndex& index, const NeighborQuery& query, const int64_t* starts,
                  NeighborEntry* entries);
  /// Calls visit(atom, its pairs) for each selected atom, in parallel, without storing a list. The
  /// order of an atom's pairs does not depend on the number of threads.
  void visit_pairs(const SpatialIndex& index, double cutoff,
                   const std::function<void(int32_t, PairVectors&)>& visit);

 private:
  struct Workspace {
    Candidates candidates;
    std::vector<uint32_t> waiting;
    Scratch<NeighborEntry> scratch;
    PairVectors vectors;
  };
  /// Calls work(workspace, group) in parallel, for groups that cover all selected atoms.
  template <class Work>
  void for_each_group(const SpatialIndex& index, const Work& work);

  WorkspacePool<Workspace> pool_;
};

}  // namespace harker
