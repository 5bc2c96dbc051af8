#pragma once

#include "harker/mr/likelihood.h"

namespace harker {

struct ScoredPose {
  Operation pose;
  double llg = 0;
};

/// The fast translation function. One FFT scores every position by the LLG's first-order term in
/// the intensity (McCoy et al. 2005, Acta Cryst. D61, 458), and the peaks are rescored by the full
/// LLG. Threads may share one.
class TranslationSearch {
 public:
  using Grids = WorkspacePool<std::optional<Grid3>>;

  /// The searches in several space groups may share their grids, which must outlive them.
  TranslationSearch(const MovingModel& moving, Grids& grids);

  /// The highest peaks for one orientation, by descending LLG.
  std::vector<ScoredPose> best_positions(const Mat3& orientation, size_t max_count) const;

 private:
  /// Finds the smallest cell on these axes over which the function repeats (the Cheshire cell, for
  /// a first copy), and adopts it if it needs fewer grid points than the present one.
  void try_grid(const Mat3& axes);
  void list_terms();
  void list_row(size_t row, uint32_t* places) const;
  const uint32_t* places_of(size_t row, std::span<uint32_t> two_rows) const;
  void fill(const MovingModel::Terms& terms, Grid3& grid) const;
  std::vector<Vec3> peaks(const Grid3& grid, size_t max_count) const;

  const MovingModel& moving_;
  Grids& grids_;
  GridLayout layout_;
  /// Whether the function is constant along each axis, as along a polar axis for a first copy.
  std::array<bool, 3> is_flat_{};
  /// Each mate's index on the grid; with nothing fixed, it is relative to the reflection's own.
  UnsetVector<GridPoint> indices_;
  /// For each reflection and each pair of its mates and the fixed structure: twice the place of
  /// their product among the grid's terms, plus 1 if the term there is its conjugate. Where this
  /// table is made, it replaces indices_.
  UnsetVector<uint32_t> places_;
  size_t pairs_per_row_ = 0, row_terms_ = 0;
};

}  // namespace harker
