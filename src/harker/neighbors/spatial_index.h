#pragma once

#include "harker/core/memory.h"
#include "harker/neighbors/bvh_math.h"
#include "harker/neighbors/prefilter.h"
#include "harker/periodic/any_frames.h"

namespace harker {

/// The bins of a cell list, along the reduced cell's axes, with c running fastest.
struct BinGrid {
  std::array<int, 3> counts{1, 1, 1};
  /// The fractional coordinate of the first bin's edge, and the bins per unit of that coordinate.
  std::array<double, 3> low{}, per_unit{};

  size_t size() const { return size_t{1} * counts[0] * counts[1] * counts[2]; }
};

/// One frame's atoms, sorted into a cell list or, if their density is too uneven for that, into a
/// bounding volume hierarchy (BVH). It keeps its memory for the next frame.
class SpatialIndex {
 public:
  /// Throws InputError for a singular cell or a position that is not finite.
  void build(const AnyFrames& frames, size_t frame, const NeighborQuery& query, double bin_size);

  const PeriodicCell& cell() const { return cell_; }
  /// All atoms, in the caller's order.
  std::span<const WrappedAtom> wrapped() const { return wrapped_.span(); }
  /// The selected atoms, in bin or Hilbert order. An index into this array is called a slot.
  std::span<const WrappedAtom> sorted() const { return sorted_.span(); }
  double extent() const;

  bool has_cell_list() const { return has_cell_list_; }
  const BinGrid& grid() const { return grid_; }
  /// The first slot of each bin, and then the number of atoms.
  std::span<const uint32_t> bin_starts() const { return bin_starts_.span(); }
  AtomColumns columns() const {
    return {{columns_[0].data(), columns_[1].data(), columns_[2].data()}, indices_.data()};
  }
  /// A radius that holds the k nearest neighbours of most atoms.
  double knn_radius() const { return knn_radius_; }
  Bvh bvh() const;

 private:
  void wrap_atoms(const AnyFrames& frames, size_t frame);
  double width_of(int axis) const;
  double cubes_of(double edge) const;
  double edge_for(double atoms_in_cube) const;
  bool choose_bins(const NeighborQuery& query, double bin_size);
  /// Returns false if there would be too many bins.
  bool set_grid(double edge);
  /// Returns the mean number of other atoms in an atom's bin.
  double fill_bins();
  void sort_by_hilbert_key();
  void build_bvh();

  PeriodicCell cell_{};
  Scratch<WrappedAtom> wrapped_, sorted_;
  size_t count_ = 0;
  Aabb fractional_bounds_{};

  bool has_cell_list_ = false;
  BinGrid grid_;
  double knn_radius_ = 0;
  Scratch<uint32_t> bins_, order_, bin_starts_;
  Scratch<std::pair<uint32_t, uint32_t>> by_block_;
  std::array<Scratch<double>, 3> columns_;
  Scratch<int32_t> indices_;
  Scratch<Aabb> boxes_;
};

}  // namespace harker
