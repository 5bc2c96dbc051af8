#pragma once

#include "harker/neighbors/cpu_search.h"

namespace harker {

/// The neighbours in a batch of unequal structures, which the CPU's threads share among them.
class BatchSearch {
 public:
  /// `job` has the query and the options, and no frames.
  template <class Real>
  NeighborRows run(const Structures<Real>& structures, const Array<const uint8_t>& mask,
                   const SearchJob& job);
  /// Writes the vectors of the last list.
  void write_vectors(Vec3* vectors) const;

 private:
  NeighborRows search(const SearchJob& job);
  void search_one(size_t n, SearchJob job);

  std::vector<AnyFrames> frames_;
  /// Each structure's first atom, and then the number of all atoms.
  std::vector<size_t> first_atoms_;
  WorkspacePool<CpuSearch> searches_;
  std::vector<std::vector<Neighbor>> lists_;
  std::vector<int64_t> starts_;
  Scratch<Neighbor> entries_;
};

}  // namespace harker
