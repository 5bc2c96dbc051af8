// One frame's rows on the CPU. Rows are found in the index's order, and written in the caller's.
#pragma once

#include "harker/neighbors/neighborhood.h"

namespace harker {

/// The vectors from one atom to its neighbours, in no particular order. The arrays have room for a
/// vector's worth of padding.
struct NearVectors {
  size_t count = 0;
  /// The weights are the visitor's to fill.
  Scratch<double> x, y, z, weights;
  Scratch<int32_t> index;
};

class CpuRows {
 public:
  /// k entries for each atom that takes part.
  void nearest(const AtomIndex& index, size_t k, Entry* entries);
  /// Sets the size of each such atom's row. Returns their sum, or stops early with more than
  /// `most`.
  size_t count_pairs(const AtomIndex& index, const Query& query, size_t most, int64_t* sizes);
  void list_pairs(const AtomIndex& index, const Query& query, const int64_t* starts,
                  Entry* entries);
  /// Shows each such atom all its pairs, from several threads, and stores none. The order within a
  /// row does not depend on the threads.
  void visit_pairs(const AtomIndex& index, double cutoff,
                   const std::function<void(int32_t, NearVectors&)>& visit);

 private:
  struct Workspace {
    Neighborhood around;
    std::vector<uint32_t> waiting;
    Scratch<Entry> room;
    NearVectors vectors;
  };
  /// Calls work(space, group) for groups that cover all atoms.
  template <class Work>
  void for_each_group(const AtomIndex& index, const Work& work);

  WorkspacePool<Workspace> pool_;
};

}  // namespace harker
