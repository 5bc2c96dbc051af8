#pragma once

#include "harker/neighbors/cpu_rows.h"
#include "harker/neighbors/search_job.h"
#include "harker/neighbors/skin_math.h"

namespace harker {

/// NeighborSearch on the CPU.
class CpuSearch {
 public:
  NeighborRows run(const SearchJob& job);

 private:
  /// The most entries that there is memory for, if about so many are wanted.
  size_t room_for(double entries) const;
  void find_nearest();
  void list_pairs();
  std::vector<SkinCell> skin_cells() const;
  void keep_places();
  bool reuse();

  AtomIndex index_;
  CpuRows rows_;
  Scratch<int64_t> starts_;
  Scratch<Entry> entries_;

  SearchJob job_;
  /// Whether the rows are the whole list of job_; and for a skin, the frames as they were then.
  bool has_list_ = false;
  std::vector<Mat3> old_cells_;
  Scratch<Vec3> kept_places_;
};

}  // namespace harker
