#pragma once

#include <vector>

#include "harker/neighbors/atom_index.h"

namespace harker {

/// Atoms that lie together in the index's order: of one bin, or of a few of the tree's leaves.
struct AtomGroup {
  size_t begin = 0, end = 0, bin = 0;
};

/// The atoms that may lie within a radius of those in one group. They are gathered once, as floats,
/// for a screen that errs only towards passing one. What passes is then worked out exactly. One
/// thread's workspace.
class Neighborhood {
 public:
  /// With `nearest_only`, images that cannot be an atom's nearest are left out. False if a group of
  /// the tree's is too spread out for this to pay; then each of its atoms is to walk the tree.
  bool gather(const AtomIndex& index, const AtomGroup& group, double radius, bool nearest_only);

  /// A key for each atom that may be within the radius of `own`, which is in the group.
  std::span<const int32_t> screen(const PlacedAtom& own, int32_t least_index = 0);
  /// Likewise, and nearly in the order of their distances.
  std::span<const int32_t> screen_sorted(const PlacedAtom& own, int32_t least_index = 0);
  /// The number within the radius, or SIZE_MAX if some are too near to it for floats to tell.
  size_t count_clear(const PlacedAtom& own, int32_t least_index) const;

  KeyLookup lookup() const {
    return {atoms_,
            images_.data(),
            places_.data(),
            image_numbers_.data(),
            (1 << slot_bits_) - 1,
            images_.size() == 1};
  }
  /// The greatest key that something as near as this one might have.
  int64_t last_rival_of(int32_t key) const { return int64_t{key} + rival_gap_; }

 private:
  bool find_tree_runs(const Tree& tree, const AtomGroup& group, bool nearest_only);
  void add_leaves(const Tree& tree, uint32_t node, const Bounds& around, const Image& image);
  void add_run(uint32_t begin, uint32_t end, const Image* image);
  void find_runs(const AtomIndex& index, size_t bin, bool nearest_only);
  void add_column(const AtomIndex& index, size_t column, int a, int b, int from, int to);
  ScreenPoints points() const { return {x_.data(), y_.data(), z_.data(), indices_.data(), count_}; }
  ScreenQuery query_for(const PlacedAtom& own, int32_t least_index) const;

  const PlacedAtom* atoms_ = nullptr;
  Vec3 centre_;
  /// The error is the most by which a distance in floats can be off.
  double radius_ = 0, error_ = 0;
  float bias_ = 0;
  int32_t rival_gap_ = 0;
  int slot_bits_ = 0;
  size_t count_ = 0;
  std::vector<AtomRun> runs_;
  std::vector<Image> images_;
  Scratch<float> x_, y_, z_;
  Scratch<int32_t> indices_, places_, image_numbers_, keys_, sorting_room_;
};

}  // namespace harker
