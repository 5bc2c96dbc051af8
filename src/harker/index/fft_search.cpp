#include "harker/index/fft_search.h"

#include <algorithm>
#include <bit>

#include "harker/core/scored.h"
#include "harker/core/statistics.h"
#include "harker/device/accelerator.h"
#include "harker/index/fft_transforms.h"
#include "harker/index/hemisphere.h"

namespace harker {
namespace {

constexpr size_t kMaxPeaks = 400;

// The length of point number `count`, but not beyond the 80th percentile.
double reach_of(std::span<const Vec3> points, size_t count) {
  return points[std::min(count, points.size() * 4 / 5)].length();
}

int edge_for(double wanted) {
  for (const int edge : {96, 128, 160, 192}) {
    if (0.9 * edge >= wanted) return edge;
  }
  return 256;
}

// The signed grid coordinate of the top of a parabola through a peak and its two neighbours.
double top_of(int i, int edge, double before, double height, double after) {
  const double bend = 2 * height - before - after;
  return (i > edge / 2 ? i - edge : i) + (bend > 0 ? (after - before) / (2 * bend) : 0);
}

template <class OnDevice, class OnCpu>
auto on_either(Accelerator* accelerator, const OnDevice& on_device, const OnCpu& on_cpu) {
  decltype(on_cpu()) result;
  const bool is_done = attempt(accelerator, "index", [&](const Device& device) {
    // Loading an FFT library and planning outlast the CPU's whole search of one sweep.
    if (accelerator->is_explicit()) result = on_device(device);
    return accelerator->is_explicit();
  });
  return is_done ? result : on_cpu();
}

Mat3 covariance_of(std::span<const Vec3> points) {
  const double weight = 1 / static_cast<double>(points.size());
  Vec3 mean;
  for (const Vec3& point : points) mean += point * weight;
  Mat3 sum;
  for (const Vec3& point : points) sum = sum + outer(point - mean, point - mean) * weight;
  return sum;
}

}  // namespace

std::vector<Vec3> periods_by_3d_fft(std::span<const Vec3> points, double max_cell,
                                    Accelerator* accelerator) {
  // The box holds vectors up to 1.1 max_cell, and as many of the inner points as it can.
  const double box = 2.2 * max_cell;
  const int edge = edge_for(2 * box * reach_of(points, 1200));
  CubeProblem cube{edge};
  for (const Vec3& point : points) {
    const Vec3 at = point * box;
    if (at.length() >= 0.45 * edge) break;
    const auto cell = [&](double x) { return (static_cast<int>(std::lround(x)) + edge) % edge; };
    cube.cells.push_back(cell(at.x) + edge * (cell(at.y) + edge * cell(at.z)));
  }
  // Random points give a mean power equal to their count, and a perfect lattice an amplitude equal
  // to it. A peak must stand clear of the first, and reach a fraction of the second.
  constexpr float kMinPowerOverNoise = 6, kMinAmplitude = 0.06F;
  const auto count = static_cast<float>(cube.cells.size());
  cube.min_power = std::max(kMinPowerOverNoise * count, square(kMinAmplitude * count));
  std::ranges::sort(cube.cells);
  cube.cells.erase(std::ranges::unique(cube.cells).begin(), cube.cells.end());

  const std::vector<FftPeak> maxima = on_either(
      accelerator, [&](const Device& device) { return peaks_on_device(device, cube); },
      [&] { return peaks_on_cpu(cube); });
  std::vector<Scored<Vec3>> peaks;
  peaks.reserve(maxima.size());
  for (const FftPeak& s : maxima) {
    const Vec3 top{top_of(s.x, edge, s.before_x, s.height, s.after_x),
                   top_of(s.y, edge, s.before_y, s.height, s.after_y),
                   top_of(s.z, edge, s.before_z, s.height, s.after_z)};
    peaks.push_back({top * (box / edge), s.height});
  }
  sort_best_first(peaks);
  std::vector<Vec3> vectors(std::min(peaks.size(), kMaxPeaks));
  for (size_t i = 0; i < vectors.size(); ++i) vectors[i] = peaks[i].value;
  return vectors;
}

std::vector<Vec3> periods_by_1d_fft(std::span<const Vec3> points, double max_cell,
                                    Accelerator* accelerator) {
  // Points far out need finer directions; 30 periods of the longest edge are enough to see it.
  const double reach =
      std::min(std::max(30 / max_cell, reach_of(points, 150)), points.back().length());
  if (!(reach > 0)) return {};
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

  LineProblem lines{static_cast<int>(bins), static_cast<int>(last)};
  const auto single = [](double x) { return static_cast<float>(x); };
  for (const Vec3& p : used) {
    lines.points.push_back({single(p.x * per_bin), single(p.y * per_bin), single(p.z * per_bin)});
  }
  const Mat3 covariance = covariance_of(used);
  for (size_t i = 0; i < directions; ++i) {
    const Vec3 along =
        hemisphere_direction(static_cast<double>(i), static_cast<double>(directions));
    // Shorter vectors lie in the origin peak, whose width is the inverse of the points' spread.
    const double shortest = 0.7 / std::sqrt(std::max(along.dot(covariance * along), 1e-12));
    const double first = std::min(shortest / length_step + 1, 1e6);
    lines.directions.push_back(
        {single(along.x), single(along.y), single(along.z), static_cast<int>(first)});
  }
  const std::vector<Period> best = on_either(
      accelerator, [&](const Device& device) { return periods_on_device(device, lines); },
      [&] { return periods_on_cpu(lines); });
  std::vector<Scored<Vec3>> peaks(directions);
  for (size_t i = 0; i < directions; ++i) {
    const Direction& along = lines.directions[i];
    peaks[i] = {Vec3{along.x, along.y, along.z} * (best[i].term * length_step), best[i].power};
  }

  // One strong vector shows in many neighbouring directions.
  constexpr double kPeakWidth = 0.7;  // in periods over the points
  sort_best_first(peaks);
  std::vector<Vec3> distinct;
  for (size_t i = 0; i < peaks.size() && distinct.size() < kMaxPeaks; ++i) {
    const Vec3& v = peaks[i].value;
    const auto is_near = [&](const Vec3& other) {
      return std::min((v - other).length(), (v + other).length()) * reach < kPeakWidth;
    };
    if (std::ranges::none_of(distinct, is_near)) distinct.push_back(v);
  }
  return distinct;
}

}  // namespace harker
