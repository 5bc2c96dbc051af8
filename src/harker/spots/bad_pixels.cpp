#include "harker/spots/bad_pixels.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// Fewer frames cannot tell a hot pixel from a reflection.
constexpr int kMinSummedFrames = 8;
// A hot pixel's sum is at least this many times its maximum, and this many sigmas above the level.
constexpr double kMinHotFrames = 5, kHotSigmas = 8;

struct HotPixelTest {
  double min_frame_fraction;  // the pixel's mean over its maximum
  int reach;                  // of the window that gives the level around it
  double level_quantile;
  double min_ratio;  // of the pixel's sum to that level
};
// Over less rotation than kWideScan a reflection may be on most of the frames, so a hot pixel must
// be steadier, and stand alone.
constexpr double kWideScan = radians(20);
constexpr HotPixelTest kWideTest{0.25, 2, 0.6, 3}, kNarrowTest{0.5, 1, 0.8, 10};

// A quantile of the usable pixels around x, y.
double level_around(int x, int y, const HotPixelTest& test, const Panel& panel,
                    std::span<const uint32_t> summed, const PixelMask& mask) {
  const Rectangle near = Rectangle{x, y, x + 1, y + 1}.grown(test.reach).within(panel.in_frame());
  std::vector<double> values;
  for (int v = near.y0; v < near.y1; ++v) {
    for (int u = near.x0; u < near.x1; ++u) {
      const size_t at = static_cast<size_t>(v) * mask.width() + u;
      if (mask.usable(at) && (u != x || v != y)) values.push_back(summed[at]);
    }
  }
  return quantile(std::move(values), test.level_quantile);
}

// A quick screen that few pixels pass: the pixel is over twice the one three columns away.
bool is_above_its_row(std::span<const uint32_t> row, size_t x, int frames) {
  const uint32_t aside = std::min(row[x >= 3 ? x - 3 : x], row[x + 3 < row.size() ? x + 3 : x]);
  return row[x] > 2 * uint64_t{aside} + frames;
}

constexpr int kShadowTile = 8;  // pixels on a side
// A shadow gets under this fraction of the expected background.
constexpr double kShadowLevel = 0.4;
// Only a tile under this fraction of it, and two sigmas low, is searched for one.
constexpr double kDimTile = 0.8;
// Poisson noise leaves a window with this many expected photons under kShadowLevel once in 10^5.
constexpr double kDecisivePhotons = 40;
constexpr int kWidestReach = 8;
// Out to this 1/d, in 1/A, a beamstop may hide whole rings.
constexpr double kBackstopZone = 0.1;

struct Tile {
  const Panel* panel = nullptr;
  Rectangle area;  // in the frame
  double mean = 0;
  int pixels = 0;
  double s = 0;
  double solid_angle = 0, polarization = 1;
  double expected = 0;
};

class ShadowFinder {
 public:
  ShadowFinder(const Experiment& experiment, std::span<const uint32_t> summed,
               const PixelMask& mask)
      : beam_(experiment.beam), summed_(summed), mask_(mask) {
    for (const Panel& panel : experiment.detector.panels) {
      const auto add_row = [&](std::vector<Tile>& row, size_t i) {
        for (int x = 0, y = static_cast<int>(i) * kShadowTile; x < panel.width; x += kShadowTile) {
          const Tile tile = measure(panel, Rectangle{x, y, x + kShadowTile, y + kShadowTile});
          if (tile.pixels > 0) row.push_back(tile);
        }
      };
      auto more = ordered_collect<Tile>((panel.height + kShadowTile - 1) / kShadowTile, 8, add_row);
      if (tiles_.empty()) std::swap(tiles_, more);
      tiles_.insert(tiles_.end(), more.begin(), more.end());
      ring_width_ = 1.5 * kShadowTile * panel.pixel_size.x / panel.distance() / beam_.wavelength;
    }
    set_expectations();
  }

  std::vector<Rectangle> shadows() const {
    return ordered_collect<Rectangle>(tiles_.size(), 256,
                                      [&](auto& found, size_t i) { examine(tiles_[i], found); });
  }

 private:
  std::pair<double, int> sum_over(const Rectangle& area) const {
    uint64_t sum = 0;
    int count = 0;
    for (int y = area.y0; y < area.y1; ++y) {
      const size_t row = static_cast<size_t>(y) * mask_.width();
      for (size_t at = row + area.x0; at < row + area.x1; ++at) {
        sum += uint64_t{summed_[at]} * mask_.data()[at];
        count += mask_.data()[at];
      }
    }
    return {sum, count};
  }

  Tile measure(const Panel& panel, const Rectangle& on_panel) const {
    Tile tile{&panel, on_panel.within(panel.bounds()).moved(panel.frame_x, panel.frame_y)};
    const auto [sum, count] = sum_over(tile.area);
    tile.pixels = count;
    tile.mean = sum / std::max(count, 1);
    const Vec3 position = panel.position({(on_panel.x0 + kShadowTile / 2.0) * panel.pixel_size.x,
                                          (on_panel.y0 + kShadowTile / 2.0) * panel.pixel_size.y});
    const double path = position.length();
    tile.s = (position / path + beam_.direction).length() / beam_.wavelength;
    tile.solid_angle = panel.distance() / (path * path * path);
    tile.polarization = beam_.polarization_factor(position / path);
    return tile;
  }

  // A tile's expected background is the median of its ring, per solid angle. Fluorescence is not
  // polarized and scatter is, so polarization only ever lowers what is expected.
  void set_expectations() {
    const auto ring_of = [&](double s) { return static_cast<size_t>(s / ring_width_); };
    if (tiles_.empty()) return;
    const size_t rings = ring_of(std::ranges::max_element(tiles_, {}, &Tile::s)->s) + 1;
    std::vector<double> by_ring(tiles_.size()), level(rings + 2);
    const std::vector<size_t> firsts = sort_into_buckets(
        tiles_.size(), rings, [&](size_t i) { return ring_of(tiles_[i].s); },
        [&](size_t i, const auto& next_slot) {
          by_ring[next_slot(ring_of(tiles_[i].s))] = tiles_[i].mean / tiles_[i].solid_angle;
        });
    parallel_for(rings, [&](size_t i) {
      if (firsts[i] == firsts[i + 1]) return;
      level[i] = median(std::vector(by_ring.data() + firsts[i], by_ring.data() + firsts[i + 1]));
    });
    std::vector<double> further_out;
    for (size_t i = std::min(ring_of(kBackstopZone), rings); i-- > 0;) {
      further_out.push_back(level[i]);
      level[i] = std::max(level[i], median(further_out));
    }
    // The lowest of three adjacent rings is taken, so that the flank of an ice ring is no shadow.
    parallel_each(tiles_.size(), 4096, [&](size_t n) {
      Tile& tile = tiles_[n];
      const size_t i = ring_of(tile.s);
      const double outer = i + 1 < rings ? level[i + 1] : level[i];
      tile.expected = std::min({level[i], level[i - std::min<size_t>(i, 1)], outer}) *
                      tile.solid_angle * tile.polarization;
    });
  }

  // Slides the smallest window that can tell a shadow from noise over a tile that looks dim.
  void examine(const Tile& tile, std::vector<Rectangle>& found) const {
    const double photons = tile.expected / tile.panel->gain;
    const double noise = tile.expected / std::sqrt(photons * tile.pixels);
    if (!(tile.mean < std::min(kDimTile * tile.expected, tile.expected - 2 * noise))) return;
    int reach = 1;
    while (reach < kWidestReach && square(2 * reach + 1) * photons < 2 * kDecisivePhotons) ++reach;
    const auto around = [&](int x, int y, int r) {
      return Rectangle{x, y, x + 1, y + 1}.grown(r).within(tile.panel->in_frame());
    };
    // A shadow's tip may reach into a neighbour that does not look dim.
    const Rectangle near = tile.area.grown(kShadowTile / 2).within(tile.panel->in_frame());
    for (int y = near.y0; y < near.y1; ++y) {
      bool follows_one = false;
      for (int x = near.x0; x < near.x1; ++x) {
        const auto [sum, count] = sum_over(around(x, y, reach));
        const bool is_dark =
            count * photons >= kDecisivePhotons && sum < kShadowLevel * count * tile.expected;
        if (is_dark && !follows_one) found.push_back(around(x, y, reach + 1));
        if (is_dark) found.back().x1 = around(x, y, reach + 1).x1;
        follows_one = is_dark;
      }
    }
  }

  const Beam& beam_;
  std::span<const uint32_t> summed_;
  const PixelMask& mask_;
  std::vector<Tile> tiles_;
  double ring_width_ = 1;
};

}  // namespace

size_t mask_hot_pixels(const Experiment& experiment, std::span<const uint32_t> summed,
                       std::span<const uint32_t> maxima, int frames, PixelMask& mask) {
  if (frames < kMinSummedFrames) return 0;
  const HotPixelTest& test = experiment.scan.span() >= kWideScan ? kWideTest : kNarrowTest;
  const double min_frames = std::max(test.min_frame_fraction * frames, kMinHotFrames);
  size_t count = 0;
  for (const Panel& panel : experiment.detector.panels) {
    const Rectangle area = panel.in_frame();
    const double floor = frames * panel.gain;
    const auto stands_out = [&](double sum, double level) {
      return sum > test.min_ratio * level + kHotSigmas * std::sqrt(panel.gain * level) + floor;
    };
    const auto hot = ordered_collect<size_t>(area.height(), 64, [&](auto& found, size_t row) {
      const int y = area.y0 + static_cast<int>(row);
      const size_t first = static_cast<size_t>(y) * mask.width();
      const auto sums = summed.subspan(first + area.x0, area.width());
      for (int x = area.x0; x < area.x1; ++x) {
        const size_t at = first + x;
        if (!is_above_its_row(sums, x - area.x0, frames) || !mask.usable(at) ||
            summed[at] < min_frames * maxima[at]) {
          continue;
        }
        if (stands_out(summed[at], level_around(x, y, test, panel, summed, mask))) {
          found.push_back(at);
        }
      }
    });
    for (const size_t at : hot) mask.exclude(at);
    count += hot.size();
  }
  return count;
}

size_t mask_shadows(const Experiment& experiment, std::span<const uint32_t> summed,
                    PixelMask& mask) {
  size_t masked = 0;
  for (const Rectangle& area : ShadowFinder(experiment, summed, mask).shadows()) {
    masked += mask.exclude(area);
  }
  return masked;
}

}  // namespace harker
