#pragma once

#include "harker/core/memory.h"
#include "harker/neighbors/screen.h"
#include "harker/neighbors/tree_math.h"
#include "harker/periodic/any_frames.h"

namespace harker {

/// Bins along the reduced cell's axes, with the last running fastest.
struct BinGrid {
  std::array<int, 3> counts{1, 1, 1};
  /// The fractional coordinate at which they start, and the bins in a unit of it.
  std::array<double, 3> low{}, per_unit{};

  size_t size() const { return size_t{1} * counts[0] * counts[1] * counts[2]; }
};

/// One frame's atoms in an order that suits a query: in bins or, if bins would be mostly empty or
/// overfull, in a tree. It keeps its memory for the next frame.
class AtomIndex {
 public:
  /// An InputError for a singular cell or a position that is not finite.
  void build(const AnyFrames& frames, size_t frame, const Query& query, double bin_size);

  const PeriodicCell& cell() const { return cell_; }
  /// All atoms, in the caller's order.
  std::span<const PlacedAtom> placed() const { return placed_.span(); }
  /// Those that take part.
  std::span<const PlacedAtom> sorted() const { return sorted_.span(); }
  double extent() const;

  bool has_bins() const { return has_bins_; }
  const BinGrid& grid() const { return grid_; }
  /// Each bin's first place in sorted().
  std::span<const uint32_t> bin_starts() const { return bin_starts_.span(); }
  AtomColumns columns() const {
    return {{columns_[0].data(), columns_[1].data(), columns_[2].data()}, indices_.data()};
  }
  /// A radius that holds the k nearest of most atoms.
  double usual_radius() const { return usual_radius_; }
  Tree tree() const;

 private:
  void place(const AnyFrames& frames, size_t frame);
  double width_of(int axis) const;
  double cubes_of(double edge) const;
  double edge_for(double atoms_in_cube) const;
  bool choose_bins(const Query& query, double bin_size);
  /// False if there would be too many.
  bool lay_grid(double edge);
  /// Returns how many others share an atom's bin, on average.
  double fill_bins();
  void order_along_curve();
  void grow_tree();

  PeriodicCell cell_{};
  Scratch<PlacedAtom> placed_, sorted_;
  size_t count_ = 0;
  /// Of the fractional coordinates.
  Bounds bounds_{};

  bool has_bins_ = false;
  BinGrid grid_;
  double usual_radius_ = 0;
  Scratch<uint32_t> bins_, order_, bin_starts_;
  Scratch<std::pair<uint32_t, uint32_t>> by_block_;
  std::array<Scratch<double>, 3> columns_;
  Scratch<int32_t> indices_;
  Scratch<Bounds> boxes_;
};

}  // namespace harker
