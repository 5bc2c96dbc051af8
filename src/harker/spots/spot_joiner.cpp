#include "harker/spots/spot_joiner.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace harker {
namespace {

// Union-find, in which a set is named by its lowest member.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parent_(size) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }
  int root(int i) {
    while (parent_[i] != i) i = parent_[i] = parent_[parent_[i]];
    return i;
  }
  void join(int i, int j) {
    i = root(i);
    j = root(j);
    parent_[std::max(i, j)] = std::min(i, j);
  }

 private:
  std::vector<int> parent_;
};

constexpr int64_t kRow = 1 << 17;
int64_t raster_position(const StrongPixel& pixel) { return pixel.y * kRow + pixel.x; }

}  // namespace

Patches::Patches(std::vector<StrongPixel> strong)
    : pixels(std::move(strong)), patch(pixels.size()) {
  DisjointSets sets(pixels.size());
  for (int i = 1, above = 0; i < std::ssize(pixels); ++i) {
    const int64_t here = raster_position(pixels[i]);
    if (raster_position(pixels[i - 1]) == here - 1) sets.join(i - 1, i);
    while (raster_position(pixels[above]) < here - kRow) ++above;
    if (raster_position(pixels[above]) == here - kRow) sets.join(above, i);
  }
  for (int i = 0; i < std::ssize(pixels); ++i) {
    patch[i] = sets.root(i) == i ? count++ : patch[sets.root(i)];
  }
}

void SpotJoiner::absorb(Growing& into, Growing& other) const {
  if (into.pixels.empty()) std::swap(into.pixels, other.pixels);
  into.pixels.insert(into.pixels.end(), other.pixels.begin(), other.pixels.end());
  into.too_large = into.too_large || other.too_large || into.pixels.size() > max_pixels_;
  into.is_bright = into.is_bright || other.is_bright;
  if (into.too_large) into.pixels.clear();
}

void SpotJoiner::take_latest_pixels() {
  for (size_t i = 0; i < previous_.pixels.size(); ++i) {
    Growing& spot = growing_[previous_.patch[i]];
    if (!spot.is_kept) continue;
    spot.pixels.reserve(spot.pixels.size() + std::exchange(spot.latest, 0));
    const StrongPixel& pixel = previous_.pixels[i];
    spot.pixels.push_back({pixel.x, pixel.y, previous_z_, static_cast<float>(pixel.value)});
  }
}

void SpotJoiner::add_frame(int z, Patches patches, std::vector<Spot>& ended) {
  // The new patches come first, so that a spot which goes on is named by one of them.
  DisjointSets sets(patches.count + growing_.size());
  for (size_t i = 0, j = 0; i < patches.pixels.size() && j < previous_.pixels.size();) {
    const int64_t ahead = raster_position(patches.pixels[i]) - raster_position(previous_.pixels[j]);
    if (ahead == 0) sets.join(patches.patch[i], patches.count + previous_.patch[j]);
    ++(ahead > 0 ? j : i);
  }
  for (int i = 0; i < std::ssize(growing_); ++i) {
    Growing& spot = growing_[i];
    const size_t size = spot.pixels.size() + spot.latest;
    spot.is_kept =
        sets.root(patches.count + i) < patches.count ||
        (!spot.too_large && (size >= min_pixels_ || spot.is_bright) && size <= max_pixels_);
  }
  take_latest_pixels();
  std::vector<Growing> next(patches.count);
  for (int i = 0; i < std::ssize(growing_); ++i) {
    const int root = sets.root(patches.count + i);
    if (root < patches.count) {
      absorb(next[root], growing_[i]);
    } else if (growing_[i].is_kept) {
      ended.push_back(spot_from_pixels(panel_, std::move(growing_[i].pixels)));
    }
  }
  for (size_t i = 0; i < patches.patch.size(); ++i) {
    Growing& spot = next[patches.patch[i] = sets.root(patches.patch[i])];
    ++spot.latest;
    spot.is_bright = spot.is_bright || patches.pixels[i].value >= bright_;
  }
  previous_z_ = z;
  growing_ = std::move(next);
  previous_ = std::move(patches);
}

Spot spot_from_pixels(int panel, std::vector<SpotPixel> pixels) {
  const SpotPixel first = pixels.at(0);
  Spot spot;
  spot.panel = panel;
  Box& box = spot.box;
  box = {{first.x, first.y, first.x, first.y}, first.z, first.z};
  std::array<double, 3> sum{}, squares{};
  for (const SpotPixel& p : pixels) {
    const std::array<int, 3> offset{p.x - first.x, p.y - first.y, p.z - first.z};
    spot.intensity += p.value;
    for (int i = 0; i < 3; ++i) {
      sum[i] += 1.0 * p.value * offset[i];
      squares[i] += 1.0 * p.value * offset[i] * offset[i];
    }
    box = {box.area.joined({p.x, p.y, p.x + 1, p.y + 1}), std::min(box.z0, p.z),
           std::max(box.z1, p.z + 1)};
  }
  for (int i = 0; i < 3; ++i) {
    sum[i] /= spot.intensity;
    spot.variance[i] = (squares[i] / spot.intensity - square(sum[i])) / spot.intensity + 1.0 / 12;
  }
  spot.centroid = {first.x + 0.5 + sum[0], first.y + 0.5 + sum[1]};
  spot.z = first.z + 0.5 + sum[2];
  spot.pixels = std::move(pixels);
  return spot;
}

}  // namespace harker
