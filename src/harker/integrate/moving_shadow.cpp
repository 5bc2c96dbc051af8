#include "harker/integrate/moving_shadow.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/integrate/peak_math.h"

namespace harker {
namespace {

constexpr double kShadowTiles = 4096, kMinShadowTiles = 256, kMaxShadowCells = 1.6e7;
// Frames are pooled until a typical tile expects so many counts, at which a full shadow is sure.
constexpr double kWantedCounts = 20;
// A shadow is worth mapping if, in one of so many parts of the scan, this fraction of the tiles is
// dark, and this many at least. Noise and the edges of fixed shadows give a few in a thousand.
constexpr double kMinDarkFraction = 0.01, kMinDarkTiles = 12;
constexpr size_t kScanParts = 16;
// The water ring and the air's scatter change apart as a loop turns, so each of these rings of
// resolution has a level of its own, down to this fraction of the frame's.
constexpr size_t kShadowRings = 24;
constexpr double kMinRingLevel = 0.5;

// The counts of some consecutive frames, and those that the fit expects.
struct PooledTile {
  double counts = 0, expected = 0;
};

int frames_to_pool(const BackgroundTiles& tiles, const BackgroundFit& fit) {
  std::vector<double> expected;
  for (const size_t i : spread_indices(fit.level.size(), 10)) {
    const auto cells = tiles.on(tiles.frames().first + static_cast<int>(i));
    for (size_t tile = 0; tile < cells.size(); ++tile) {
      const double own = cells[tile].pixels * fit.pattern[tile] * fit.level[i];
      if (own > 0) expected.push_back(own);
    }
  }
  const double wanted =
      expected.empty() ? 1 : std::ceil(kWantedCounts / median(std::move(expected)));
  return static_cast<int>(std::min(wanted, tiles.frames().count() / 10.0 + 1));
}

std::vector<PooledTile> pooled(const BackgroundTiles& tiles, const BackgroundFit& fit, int first,
                               int count) {
  std::vector<PooledTile> pool(fit.pattern.size());
  for (int i = first; i < std::min(first + count, tiles.frames().count()); ++i) {
    const auto cells = tiles.on(tiles.frames().first + i);
    for (size_t tile = 0; tile < pool.size(); ++tile) {
      pool[tile].counts += cells[tile].counts;
      pool[tile].expected += cells[tile].pixels * fit.pattern[tile] * fit.level[i];
    }
  }
  return pool;
}

bool has_dark_tiles(const BackgroundTiles& tiles, const BackgroundFit& fit) {
  const int pool = frames_to_pool(tiles, fit);
  const size_t pools = (fit.level.size() + pool - 1) / pool;
  std::array<bool, kScanParts> is_shadowed{};
  parallel_for(kScanParts, [&](size_t part) {
    double dark = 0, all = 0;
    for (size_t n = part * pools / kScanParts; n < (part + 1) * pools / kScanParts; ++n) {
      for (const auto [counts, expected] : pooled(tiles, fit, static_cast<int>(n) * pool, pool)) {
        dark += is_dark(counts, expected) ? 1 : 0;
        all += expected > 0 ? 1 : 0;
      }
    }
    is_shadowed[part] = dark >= std::max(kMinDarkTiles, kMinDarkFraction * all);
  });
  return std::ranges::any_of(is_shadowed, std::identity());
}

// Adds one row's pixels to their tiles, leaving out those above each tile's cap.
template <class Pixel>
void add_row(const Pixel* pixels, const uint8_t* usable, const Panel& panel, int side,
             const double* caps, TileCounts* cells) {
  const Rectangle area = panel.in_frame();
  for (int tile = area.x0 / side; tile * side < area.x1; ++tile) {
    const auto cap = static_cast<Pixel>(std::min<double>(
        {caps[tile] * panel.gain + panel.pedestal, 1.0 * trusted_limit<Pixel>(panel), 1e7}));
    uint32_t sum = 0, count = 0;
    for (int x = std::max(tile * side, area.x0); x < std::min((tile + 1) * side, area.x1); ++x) {
      const auto is_used = static_cast<uint32_t>(pixels[x] <= cap) & usable[x];
      sum += is_used * pixels[x];
      count += is_used;
    }
    cells[tile].counts += static_cast<float>((sum - panel.pedestal * count) / panel.gain);
    cells[tile].pixels += static_cast<float>(count);
  }
}

// The shoeboxes' background at the first pixel of a finer grid's tile; 0 where none lay.
double pattern_under(const TileGrid& grid, size_t tile, const TileGrid& coarse,
                     const BackgroundFit& fit) {
  const Rectangle area = grid.area_of(tile);
  return fit.pattern[coarse.tile_at(area.x0, area.y0)];
}

BackgroundTiles read_tiles(const Experiment& experiment, const SweepFrames& frames,
                           const PixelMask& mask, const BackgroundTiles& shoeboxes,
                           const BackgroundFit& fit) {
  const FrameRange& range = experiment.scan.frames;
  const TileGrid grid(mask.width(), mask.height(),
                      std::clamp(kMaxShadowCells / range.count(), kMinShadowTiles, kShadowTiles));
  BackgroundTiles tiles(grid, range);
  const double high = quantile(fit.pattern, 0.95);
  WorkspacePool<Frame> pool;
  parallel_for(range.count(), [&](size_t i) {
    const int number = range.first + static_cast<int>(i);
    const auto frame = pool.borrow();
    if (!frames.read(number, *frame)) return;
    // The caps keep Bragg spots out. Where no shoebox lay, the background is taken to be high.
    std::vector<double> caps(grid.size());
    for (size_t tile = 0; tile < caps.size(); ++tile) {
      const double known = pattern_under(grid, tile, shoeboxes.grid(), fit);
      const double level = 1.3 * (known > 0 ? known : high) * (fit.level[i] > 0 ? fit.level[i] : 1);
      caps[tile] = HK_BACKGROUND_CUT(level, std::sqrt(level));
    }
    for (const Panel& panel : experiment.detector.panels) {
      for (int y = panel.frame_y; y < panel.frame_y + panel.height; y += grid.side / 16 + 1) {
        const size_t row = static_cast<size_t>(y) * mask.width(), first = grid.tile_at(0, y);
        frame->visit([&](const auto* pixels) {
          add_row(pixels + row, mask.data() + row, panel, grid.side, &caps[first],
                  &tiles.on(number)[first]);
        });
      }
    }
  });
  return tiles;
}

std::vector<std::vector<size_t>> tiles_by_ring(const Experiment& experiment, const TileGrid& grid) {
  std::vector<std::vector<size_t>> rings(kShadowRings);
  const double reach = experiment.detector.max_inverse_d(experiment.beam.s0());
  for (size_t tile = 0; tile < grid.size(); ++tile) {
    const Rectangle area = grid.area_of(tile);
    const int x = (area.x0 + area.x1) / 2, y = (area.y0 + area.y1) / 2;
    for (const Panel& panel : experiment.detector.panels) {
      if (!panel.in_frame().contains(x, y)) continue;
      const Vec3 ray = panel.ray({1.0 * x - panel.frame_x, 1.0 * y - panel.frame_y});
      const double s = (ray + experiment.beam.direction).length() / experiment.beam.wavelength;
      rings[std::min(static_cast<size_t>(s / reach * kShadowRings), kShadowRings - 1)].push_back(
          tile);
    }
  }
  return rings;
}

template <class Visit>
void for_each_near_tile(const TileGrid& grid, size_t tile, const Visit& visit) {
  const auto column = static_cast<int>(tile % grid.columns),
             row = static_cast<int>(tile / grid.columns);
  for (int y = std::max(row - 1, 0); y <= std::min(row + 1, grid.rows - 1); ++y) {
    for (int x = std::max(column - 1, 0); x <= std::min(column + 1, grid.columns - 1); ++x) {
      visit(static_cast<size_t>(y) * grid.columns + x);
    }
  }
}

// Where spots are dense their tails raise the whole frames' pattern, and a tile without any would
// look dark. So it is capped near what the shoeboxes, which avoid the spots, find in that ring.
void cap_pattern(const TileGrid& grid, const std::vector<std::vector<size_t>>& rings,
                 const TileGrid& coarse, const BackgroundFit& shoeboxes, BackgroundFit& whole) {
  constexpr double kMaxOverShoeboxes = 1.05;
  const double unit = mean_of(shoeboxes.level) / mean_of(whole.level);
  for (const std::vector<size_t>& ring : rings) {
    const double usual = median_of(ring, [&](size_t tile) {
      const double known = pattern_under(grid, tile, coarse, shoeboxes);
      return known > 0 ? known : kNotMeasured;
    });
    for (const size_t tile : ring) {
      whole.pattern[tile] = std::fmin(whole.pattern[tile], kMaxOverShoeboxes * unit * usual);
    }
  }
}

// The dark tiles that have two dark neighbours.
std::vector<size_t> shadowed_tiles(const std::vector<PooledTile>& pool, const TileGrid& grid,
                                   const std::vector<std::vector<size_t>>& rings) {
  std::vector<uint8_t> dark(pool.size());
  std::vector<double> levels(pool.size(), 1);
  for (const std::vector<size_t>& ring : rings) {
    const double level = median_of(ring, [&](size_t t) {
      return ratio_or_unmeasured(pool[t].counts + 0.3, pool[t].expected);
    });
    for (const size_t tile : ring) levels[tile] = std::fmax(std::fmin(level, 1), kMinRingLevel);
  }
  for (size_t tile = 0; tile < pool.size(); ++tile) {
    dark[tile] = is_dark(pool[tile].counts, levels[tile] * pool[tile].expected) ? 1 : 0;
  }
  std::vector<size_t> shadowed;
  for (size_t tile = 0; tile < pool.size(); ++tile) {
    int around = 0;
    if (dark[tile] != 0) for_each_near_tile(grid, tile, [&](size_t near) { around += dark[near]; });
    if (around >= 3) shadowed.push_back(tile);
  }
  return shadowed;
}

}  // namespace

bool MovingShadow::touches(int number, const Rectangle& any) const {
  if (empty()) return false;
  const Rectangle area = any.within({0, 0, grid_.columns * grid_.side, grid_.rows * grid_.side});
  if (area.empty()) return false;
  const uint8_t* const own = &covered_[(number - first_) * grid_.size()];
  for (int row = area.y0 / grid_.side; row <= (area.y1 - 1) / grid_.side; ++row) {
    for (int column = area.x0 / grid_.side; column <= (area.x1 - 1) / grid_.side; ++column) {
      if (own[row * grid_.columns + column] != 0) return true;
    }
  }
  return false;
}

std::vector<double> MovingShadow::fractions() const {
  std::vector<double> all;
  for (size_t first = 0; first < covered_.size(); first += grid_.size()) {
    all.push_back(static_cast<double>(
                      std::ranges::count(std::span(covered_).subspan(first, grid_.size()), 1)) /
                  static_cast<double>(grid_.size()));
  }
  return all;
}

MovingShadow find_moving_shadow(const Experiment& experiment, const SweepFrames& frames,
                                const PixelMask& mask, const BackgroundTiles& shoeboxes,
                                const BackgroundFit& fit) {
  if (!has_dark_tiles(shoeboxes, fit)) return {};
  const BackgroundTiles tiles = read_tiles(experiment, frames, mask, shoeboxes, fit);
  BackgroundFit whole(tiles);
  const TileGrid& grid = tiles.grid();
  const auto rings = tiles_by_ring(experiment, grid);
  const int count = tiles.frames().count(), pool = frames_to_pool(tiles, whole);
  cap_pattern(grid, rings, shoeboxes.grid(), fit, whole);
  std::vector<std::vector<size_t>> shadowed((count + pool - 1) / pool);
  parallel_for(shadowed.size(), [&](size_t n) {
    shadowed[n] =
        shadowed_tiles(pooled(tiles, whole, static_cast<int>(n) * pool, pool), grid, rings);
  });
  // A shadow somewhere stays on more tiles than the clusters that noise or the lunes of spots give.
  size_t largest = shadowed.size() == 1 ? shadowed[0].size() : 0;
  for (size_t n = 1; n < shadowed.size(); ++n) {
    std::vector<size_t> both;
    std::ranges::set_intersection(shadowed[n - 1], shadowed[n], std::back_inserter(both));
    largest = std::max(largest, both.size());
  }
  if (static_cast<double>(largest) < kMinDarkTiles) return {};
  std::vector<uint8_t> covered(grid.size() * count);
  parallel_each(count, 16, [&](size_t i) {
    const size_t own = i / pool;
    for (size_t n = std::max<size_t>(own, 1) - 1; n < std::min(own + 2, shadowed.size()); ++n) {
      for (const size_t tile : shadowed[n]) {
        for_each_near_tile(grid, tile, [&](size_t near) { covered[i * grid.size() + near] = 1; });
      }
    }
  });
  return {grid, tiles.frames(), std::move(covered)};
}

}  // namespace harker
