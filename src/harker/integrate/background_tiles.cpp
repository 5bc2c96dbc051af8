#include "harker/integrate/background_tiles.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// So many tiles follow the background's slope to about 1%. A long sweep gets fewer, for memory.
constexpr double kShoeboxTiles = 1024, kMinShoeboxTiles = 64, kMaxTileCells = 4e6;
// A shadow takes at least this fraction of the background; absorption in a crystal takes less.
constexpr double kMinShadowDepth = 0.35;
// The log-likelihood ratio for a shadow. Noise passes it less than once in e^6 = 400.
constexpr double kMinShadowEvidence = 6;
// The pattern starts from this quantile over the frames, so a shadow may stay for most of them.
constexpr double kStartQuantile = 0.75;
constexpr size_t kMaxStartFrames = 200;
constexpr int kBackgroundCycles = 3;

std::span<const TileCounts> cells_of(const BackgroundTiles& tiles, size_t frame) {
  return tiles.on(tiles.frames().first + static_cast<int>(frame));
}

// A chessboard of 4 x 4 fields, each far wider than the scatter around one spot.
size_t half_of(const TileGrid& grid, size_t tile) {
  return (tile % grid.columns * 4 / grid.columns + tile / grid.columns * 4 / grid.rows) % 2;
}

// The ratio of counts to expected counts, without shadows and with the tails of spots capped.
struct RobustRatio {
  double counts = 0, expected = 0, squares = 0;

  void add(double observed, double wanted) {
    if (wanted <= 0 || is_dark(observed, wanted)) return;
    const double capped = std::min(observed, 1.2 * wanted + 4 * std::sqrt(wanted) + 2);
    counts += capped;
    expected += wanted;
    squares += square(capped - wanted);
  }
  double value() const { return expected > 0 ? counts / expected : 1; }
  double error() const { return std::sqrt(std::max(squares, expected) + 1) / (expected + 1); }
};

}  // namespace

TileGrid::TileGrid(int width, int height, double count)
    : side(std::max(static_cast<int>(std::sqrt(1.0 * width * height / count)), 8)),
      columns((width + side - 1) / side),
      rows((height + side - 1) / side) {}

BackgroundTiles BackgroundTiles::for_shoeboxes(int width, int height, const FrameRange& frames) {
  return {TileGrid(width, height,
                   std::clamp(kMaxTileCells / frames.count(), kMinShoeboxTiles, kShoeboxTiles)),
          frames};
}

size_t BackgroundTiles::tile_of(const Panel& panel, const ShoeboxSlice& slice) const {
  return grid_.tile_at(panel.frame_x + (slice.area.x0 + slice.area.x1) / 2,
                       panel.frame_y + (slice.area.y0 + slice.area.y1) / 2);
}

void BackgroundTiles::add(int number, const Panel& panel, const ShoeboxSlice& slice) {
  if (slice.background.count == 0) return;
  TileCounts& cell = on(number)[tile_of(panel, slice)];
  // Whole numbers add up the same in any order.
  cell.counts += static_cast<float>(std::lrint(slice.background.sum));
  cell.pixels +=
      static_cast<float>(slice.background.count + std::lrint(slice.background.ring_excess));
}

bool is_dark(double counts, double expected) {
  if (counts >= (1 - kMinShadowDepth) * expected) return false;
  const double seen = std::max(counts, 0.1 * expected);
  return counts * std::log(seen / expected) - seen + expected > kMinShadowEvidence;
}

void BackgroundTiles::add(const BackgroundTiles& part) {
  for (size_t tile = 0; tile < part.grid_.size(); ++tile) {
    const Rectangle area = part.grid_.area_of(tile);
    const size_t own =
        grid_.tile_at(std::min(area.x0 + area.width() / 2, grid_.columns * grid_.side - 1),
                      std::min(area.y0 + area.height() / 2, grid_.rows * grid_.side - 1));
    for (int number = part.frames_.first; number <= part.frames_.last; ++number) {
      on(number)[own].counts += part.on(number)[tile].counts;
      on(number)[own].pixels += part.on(number)[tile].pixels;
    }
  }
}

BackgroundFit::BackgroundFit(const BackgroundTiles& tiles)
    : pattern(tiles.grid().size()), level(tiles.frames().count(), 1), error(level.size(), 1) {
  start(tiles);
  for (int cycle = 0; cycle < kBackgroundCycles; ++cycle) {
    fit_pattern(tiles);
    fit_levels(tiles);
  }
}

void BackgroundFit::start(const BackgroundTiles& tiles) {
  const std::vector<size_t> sample = spread_indices(level.size(), kMaxStartFrames);
  parallel_each(pattern.size(), 64, [&](size_t tile) {
    std::vector<double> means;
    for (const size_t frame : sample) {
      const auto [counts, pixels] = cells_of(tiles, frame)[tile];
      if (pixels > 0) means.push_back((counts + 0.3) / pixels);
    }
    pattern[tile] = means.empty() ? 0 : std::max(quantile(std::move(means), kStartQuantile), 0.0);
  });
  parallel_each(level.size(), 16, [&](size_t frame) {
    std::vector<double> ratios;
    for (size_t tile = 0; tile < pattern.size(); ++tile) {
      const auto [counts, pixels] = cells_of(tiles, frame)[tile];
      if (pixels * pattern[tile] > 0) ratios.push_back((counts + 0.3) / (pixels * pattern[tile]));
    }
    level[frame] = ratios.empty() ? 0 : std::max(median(std::move(ratios)), 0.0);
  });
}

void BackgroundFit::fit_pattern(const BackgroundTiles& tiles) {
  parallel_blocks(pattern.size(), 128, [&](size_t begin, size_t end) {
    std::vector<RobustRatio> ratios(end - begin);
    for (size_t frame = 0; frame < level.size(); ++frame) {
      const std::span<const TileCounts> cells = cells_of(tiles, frame);
      for (size_t tile = begin; tile < end; ++tile) {
        ratios[tile - begin].add(cells[tile].counts,
                                 cells[tile].pixels * pattern[tile] * level[frame]);
      }
    }
    for (size_t tile = begin; tile < end; ++tile) pattern[tile] *= ratios[tile - begin].value();
  });
}

void BackgroundFit::fit_levels(const BackgroundTiles& tiles) {
  std::vector<size_t> half(pattern.size());
  for (size_t tile = 0; tile < half.size(); ++tile) half[tile] = half_of(tiles.grid(), tile);
  std::vector<double> gaps(level.size());
  parallel_each(level.size(), 16, [&](size_t frame) {
    const std::span<const TileCounts> cells = cells_of(tiles, frame);
    std::array<RobustRatio, 2> halves;
    for (size_t tile = 0; tile < pattern.size(); ++tile) {
      halves[half[tile]].add(cells[tile].counts, cells[tile].pixels * pattern[tile] * level[frame]);
    }
    const auto& [a, b] = halves;
    const RobustRatio both{a.counts + b.counts, a.expected + b.expected, a.squares + b.squares};
    level[frame] *= both.value();
    error[frame] = both.error();
    gaps[frame] = both.expected > 0 ? std::abs(a.value() - b.value()) / 2 : kNotMeasured;
  });
  const double usual = kSigmaPerMad * median_of(gaps, std::identity());
  for (double& own : error) own = std::fmax(own, usual);
}

}  // namespace harker
