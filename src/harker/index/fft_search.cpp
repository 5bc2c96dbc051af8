#include "harker/index/fft_search.h"

#include <algorithm>
#include <bit>

#include "harker/core/fft.h"
#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr size_t kMostPeaks = 400;

struct Peak {
  double height = 0;
  Vec3 vector;
};

std::vector<Vec3> strongest(std::vector<Peak> peaks) {
  std::ranges::stable_sort(peaks, std::greater(), &Peak::height);
  std::vector<Vec3> vectors;
  for (size_t i = 0; i < std::min(peaks.size(), kMostPeaks); ++i) {
    vectors.push_back(peaks[i].vector);
  }
  return vectors;
}

// The length of the point that has this many before it, or of the one at 80% if there are fewer.
double reach_of(std::span<const Vec3> points, size_t count) {
  return points[std::min(count, points.size() * 4 / 5)].length();
}

class CubeSearch {
 public:
  // The box holds vectors up to 1.1 max_cell, and as many of the inner points as it can.
  CubeSearch(std::span<const Vec3> points, double max_cell)
      : box_(2.2 * max_cell), edge_(edge_for(2 * box_ * reach_of(points, 1200))), cube_(edge_) {
    for (const Vec3& point : points) {
      const Vec3 at = point * box_;
      if (at.length() >= 0.45 * edge_) break;
      const auto cell = [&](double x) { return wrap(static_cast<int>(std::lround(x))); };
      cube_.input(cell(at.x), cell(at.y), cell(at.z)) = 1;
      ++count_;
    }
    cube_.forward();
  }

  std::vector<Peak> peaks() const {
    // Random points give a mean power equal to their count.
    const double least = std::max(6 * count_, square(0.06 * count_));
    return ordered_collect<Peak>(edge_, 1, [&](std::vector<Peak>& found, size_t plane) {
      const int z = static_cast<int>(plane);
      for (int y = 0; y < edge_; ++y) {
        for (int x = 0; x < edge_ / 2; ++x) {
          const double here = std::norm(cube_.output(x, y, z));
          if (here > least && is_summit(x, y, z)) found.push_back({here, position(x, y, z)});
        }
      }
    });
  }

 private:
  static int edge_for(double wanted) {
    for (const int edge : {96, 128, 160, 192}) {
      if (0.9 * edge >= wanted) return edge;
    }
    return 256;
  }
  int wrap(int i) const { return (i + edge_) % edge_; }
  // The power, which a beam centre that is off does not change.
  double height(int x, int y, int z) const {
    return std::norm(x < 0 ? cube_.output(-x, wrap(-y), wrap(-z))
                           : cube_.output(x, wrap(y), wrap(z)));
  }
  bool is_summit(int x, int y, int z) const {
    for (int n = 0; n < 27; ++n) {
      if (height(x + n % 3 - 1, y + n / 3 % 3 - 1, z + n / 9 - 1) > height(x, y, z)) return false;
    }
    return true;
  }
  // The top of a parabola along each axis.
  Vec3 position(int x, int y, int z) const {
    const auto along = [&](int i, int dx, int dy, int dz) {
      const double before = height(x - dx, y - dy, z - dz);
      const double after = height(x + dx, y + dy, z + dz);
      const double bend = 2 * height(x, y, z) - before - after;
      return (i > edge_ / 2 ? i - edge_ : i) + (bend > 0 ? (after - before) / (2 * bend) : 0);
    };
    return Vec3{along(x, 1, 0, 0), along(y, 0, 1, 0), along(z, 0, 0, 1)} * (box_ / edge_);
  }

  double box_;
  int edge_;
  CubeFft cube_;
  double count_ = 0;
};

// Evenly spread over the half sphere, on a Fibonacci spiral.
Vec3 direction(size_t i, size_t count) {
  const double z = (static_cast<double>(i) + 0.5) / static_cast<double>(count);
  const double azimuth = 2 * kPi * std::numbers::phi * static_cast<double>(i);
  const double radius = std::sqrt(1 - z * z);
  return {radius * std::cos(azimuth), radius * std::sin(azimuth), z};
}

}  // namespace

std::vector<Vec3> periods_by_3d_fft(std::span<const Vec3> points, double max_cell) {
  return strongest(CubeSearch(points, max_cell).peaks());
}

std::vector<Vec3> periods_by_1d_fft(std::span<const Vec3> points, double max_cell) {
  // Points far out need finer directions; 30 periods of the longest edge are enough to see it.
  const double reach =
      std::min(std::max(30 / max_cell, reach_of(points, 150)), points.back().length());
  const auto inside = static_cast<size_t>(
      std::ranges::upper_bound(points, reach, {}, &Vec3::length) - points.begin());
  std::vector<Vec3> used;
  for (const size_t i : spread_indices(inside, 600)) used.push_back(points[i]);
  const double periods = reach * max_cell;
  const auto directions = static_cast<size_t>(std::clamp(30 * square(periods), 4000.0, 60000.0));
  const auto bins = std::bit_ceil(static_cast<size_t>(std::clamp(8 * periods, 64.0, 4096.0)));
  const double per_bin = static_cast<double>(bins - 1) / (2 * reach);
  const double length_step = per_bin / static_cast<double>(bins);
  const auto last = std::min(static_cast<size_t>(max_cell / length_step), bins / 2);

  const RealFft fft(static_cast<int>(bins));
  std::vector<Peak> peaks(directions);
  parallel_blocks(directions, 256, [&](size_t begin, size_t end) {
    std::vector<float> histogram(bins);
    std::vector<std::complex<float>> spectrum(bins / 2 + 1);
    for (size_t i = begin; i < end; ++i) {
      const Vec3 along = direction(i, directions);
      std::ranges::fill(histogram, 0.0F);
      double sum = 0, squares = 0;
      for (const Vec3& point : used) {
        const double x = point.dot(along);
        ++histogram[static_cast<size_t>((x + reach) * per_bin + 0.25)];
        sum += x;
        squares += x * x;
      }
      fft.forward(histogram, spectrum);
      // Shorter vectors see only the outline of the points.
      const auto n = static_cast<double>(used.size());
      const double shortest = 0.7 / std::sqrt(std::max(squares / n - square(sum / n), 1e-12));
      for (auto k = static_cast<size_t>(shortest / length_step) + 1; k <= last; ++k) {
        const double power = std::norm(spectrum[k]);
        if (power > peaks[i].height) {
          peaks[i] = {power, along * (static_cast<double>(k) * length_step)};
        }
      }
    }
  });

  // One strong vector shines into many neighbouring directions.
  std::ranges::stable_sort(peaks, std::greater(), &Peak::height);
  std::vector<Peak> distinct;
  for (size_t i = 0; i < peaks.size() && distinct.size() < kMostPeaks; ++i) {
    const Vec3& v = peaks[i].vector;
    if (std::ranges::none_of(distinct, [&](const Peak& other) {
          return std::min((v - other.vector).length(), (v + other.vector).length()) * reach < 0.7;
        })) {
      distinct.push_back(peaks[i]);
    }
  }
  return strongest(std::move(distinct));
}

}  // namespace harker
