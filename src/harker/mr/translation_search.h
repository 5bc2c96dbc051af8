#pragma once

#include "harker/mr/target.h"

namespace harker {

struct ScoredPose {
  Operation pose;
  double gain = 0;
};

/// Scores every place at once by the first order of the likelihood in the intensity (McCoy et al.
/// 2005, Acta Cryst. D61, 458), and the peaks by the likelihood itself. Threads may share one.
class TranslationSearch {
 public:
  explicit TranslationSearch(const Sought& sought);

  /// The best first.
  std::vector<ScoredPose> best_places(const Mat3& turn, size_t most) const;

 private:
  /// Takes the smallest part of the cell over which the function repeats along these axes.
  void consider(const Mat3& axes);
  void fill(std::span<const Phasor> terms, Grid3& grid) const;
  std::vector<Vec3> peaks(const Grid3& grid, size_t most) const;

  const Sought& sought_;
  GridLayout layout_;
  /// Along a polar axis nothing changes.
  std::array<bool, 3> is_flat_{};
  /// Each mate's frequency on the grid; with nothing fixed, less that of its row's first.
  std::vector<GridPoint> indices_;
  mutable WorkspacePool<std::optional<Grid3>> grids_;
};

}  // namespace harker
