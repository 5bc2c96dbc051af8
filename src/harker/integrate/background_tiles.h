// The background in tiles of the detector, frame by frame, and its fit as a pattern times a flux.
#pragma once

#include <span>
#include <vector>

#include "harker/experiment/experiment.h"
#include "harker/integrate/shoebox_slice.h"

namespace harker {

/// Square tiles over a frame.
struct TileGrid {
  TileGrid() = default;
  /// With about `count` tiles, of at least 8 pixels on a side.
  TileGrid(int width, int height, double count);

  size_t size() const { return static_cast<size_t>(columns) * rows; }
  size_t tile_at(int x, int y) const { return static_cast<size_t>(y / side) * columns + x / side; }
  /// The last column and row may reach past the frame.
  Rectangle area_of(size_t tile) const {
    return Rectangle{0, 0, side, side}.moved(static_cast<int>(tile % columns) * side,
                                             static_cast<int>(tile / columns) * side);
  }

  int side = 1, columns = 0, rows = 0;
};

struct TileCounts {
  float counts = 0, pixels = 0;
};

/// The counts of background pixels, by frame and tile. A tile may have no pixels on a frame.
class BackgroundTiles {
 public:
  BackgroundTiles(const TileGrid& grid, const FrameRange& frames)
      : grid_(grid), frames_(frames), cells_(grid.size() * frames.count()) {}
  /// With tiles that suit the backgrounds of shoeboxes.
  static BackgroundTiles for_shoeboxes(int width, int height, const FrameRange& frames);

  const TileGrid& grid() const { return grid_; }
  const FrameRange& frames() const { return frames_; }
  std::span<TileCounts> on(int number) {
    return std::span(cells_).subspan((number - frames_.first) * grid_.size(), grid_.size());
  }
  std::span<const TileCounts> on(int number) const {
    return std::span(cells_).subspan((number - frames_.first) * grid_.size(), grid_.size());
  }
  size_t tile_of(const Panel& panel, const ShoeboxSlice& slice) const;
  /// Threads may add to different frames at once.
  void add(int number, const Panel& panel, const ShoeboxSlice& slice);
  /// Adds the counts of some of the frames, whose tiles may be smaller.
  void add(const BackgroundTiles& part);

 private:
  TileGrid grid_;
  FrameRange frames_;
  std::vector<TileCounts> cells_;
};

/// A pixel's background is pattern[tile] * level[frame], wherever no shadow or spot says otherwise.
struct BackgroundFit {
  /// Both are zero where there are no data.
  std::vector<double> pattern, level;
  /// Each level's relative error: from the scatter of its tiles, or from how far two halves of the
  /// detector usually disagree, which also sees the errors that neighbouring tiles share.
  std::vector<double> error;

  explicit BackgroundFit(const BackgroundTiles& tiles);

 private:
  void start(const BackgroundTiles& tiles);
  void fit_pattern(const BackgroundTiles& tiles);
  void fit_levels(const BackgroundTiles& tiles);
};

/// Whether so few counts show a shadow, where more were expected.
bool is_dark(double counts, double expected);

}  // namespace harker
