#pragma once

#include <vector>

#include "harker/neighbors/spatial_index.h"

namespace harker {

/// A range of slots whose atoms lie close together: part of one bin, or a few leaves of the BVH.
struct AtomGroup {
  size_t begin = 0, end = 0, bin = 0;
};

/// One thread's candidate neighbours for a group of atoms. They are gathered once, as floats
/// relative to the group, for a SIMD prefilter that may pass too many but never too few. The caller
/// then computes exact distances for those that pass.
class Candidates {
 public:
  /// With `nearest_only`, skips translations that cannot be a minimum image. Returns false if a BVH
  /// group is too spread out to share candidates; each of its atoms must then traverse the BVH.
  bool gather(const SpatialIndex& index, const AtomGroup& group, double radius, bool nearest_only);

  /// A key (see prefilter.h) for each candidate that may be within the radius of `self`.
  std::span<const int32_t> prefilter(const WrappedAtom& self, int32_t min_index = 0);
  /// The same keys, sorted: their order is that of the distances, but for near ties.
  std::span<const int32_t> prefilter_sorted(const WrappedAtom& self, int32_t min_index = 0);
  /// The number of candidates within the radius, or SIZE_MAX if floats cannot decide for some.
  size_t count_within(const WrappedAtom& self, int32_t min_index) const;

  KeyLookup lookup() const {
    return {atoms_,
            images_.data(),
            slots_.data(),
            image_numbers_.data(),
            (1 << id_bits_) - 1,
            images_.size() == 1};
  }
  /// The largest key that a candidate can have if it is truly no further away than this key's.
  int64_t max_tied_key(int32_t key) const { return int64_t{key} + tie_gap_; }
  /// Asks the cache for the atoms that lookup() leads to, which gather() has not read.
  [[gnu::always_inline]] void prefetch_atoms() const {
    for (const AtomRun& run : runs_) {
      for (size_t i = run.begin; i < run.end; ++i) __builtin_prefetch(atoms_ + i);
    }
  }

 private:
  bool find_bvh_runs(const Bvh& bvh, const AtomGroup& group, bool nearest_only);
  void add_leaves(const Bvh& bvh, uint32_t node, const Aabb& group_box, const CellImage& image);
  void add_run(uint32_t begin, uint32_t end, const CellImage* image);
  void find_runs(const SpatialIndex& index, size_t bin, bool nearest_only);
  void add_column(const SpatialIndex& index, size_t column, int a, int b, int from, int to);
  CandidatePoints points() const {
    return {x_.data(), y_.data(), z_.data(), indices_.data(), count_};
  }
  PrefilterQuery query_for(const WrappedAtom& self, int32_t min_index) const;

  const WrappedAtom* atoms_ = nullptr;
  Vec3 centre_;
  /// error_ bounds the error of a distance that is computed in floats.
  double radius_ = 0, error_ = 0;
  float bias_ = 0;
  int32_t tie_gap_ = 0;
  int id_bits_ = 0;
  size_t count_ = 0;
  std::vector<AtomRun> runs_;
  std::vector<CellImage> images_;
  Scratch<float> x_, y_, z_;
  Scratch<int32_t> indices_, slots_, image_numbers_, keys_, sort_scratch_;
};

}  // namespace harker
