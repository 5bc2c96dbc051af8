#pragma once

#include "harker/neighbors/cpu_rows.h"
#include "harker/neighbors/search_job.h"
#include "harker/neighbors/verlet_math.h"

namespace harker {

/// NeighborSearch on the CPU.
class CpuSearch {
 public:
  NeighborRows run(const SearchJob& job);

 private:
  /// The largest number of entries that fits in memory, given that about `entries` are wanted.
  size_t max_entries_for(double entries) const;
  void find_nearest();
  void list_pairs();
  std::vector<VerletCell> verlet_cells() const;
  void save_references();
  bool reuse();

  SpatialIndex index_;
  CpuRows rows_;
  Scratch<int64_t> starts_;
  Scratch<NeighborEntry> entries_;

  SearchJob job_;
  /// True if the rows hold the complete list of job_.
  bool has_list_ = false;
  /// The cells and fractional positions at which the Verlet list was built.
  std::vector<Mat3> old_cells_;
  Scratch<Vec3> references_;
};

}  // namespace harker
