#include "harker/mr/translation_search.h"

#include <numeric>

namespace harker {

TranslationSearch::TranslationSearch(const Sought& sought) : sought_(sought) {
  const UnitCell& crystal = sought.target().crystal();
  consider(crystal.axes());
  consider(crystal.primitive_axes());
}

void TranslationSearch::consider(const Mat3& axes) {
  const Target& target = sought_.target();
  const Mat3 to_indices = axes.transposed();
  std::vector<GridPoint> indices;
  GridPoint divisors{}, highest{};
  for (size_t row = 0; row < target.rows().size(); ++row) {
    const Vec3 first = sought_.has_fixed() ? Vec3() : target.rows()[row].s;
    for (const Target::Mate& mate : target.mates(row)) {
      const Vec3 k = rounded(to_indices * (mate.s - first));
      const GridPoint& index = indices.emplace_back(
          GridPoint{static_cast<int>(k.x), static_cast<int>(k.y), static_cast<int>(k.z)});
      for (int i = 0; i < 3; ++i) {
        if (divisors[i] != 1) divisors[i] = std::gcd(divisors[i], index[i]);
        highest[i] = std::max(highest[i], std::abs(index[i]));
      }
    }
  }
  // Terms reach twice the resolution, but the samples are exact however they alias.
  GridLayout layout;
  std::array<Vec3, 3> edges;
  for (int i = 0; i < 3; ++i) {
    edges[i] = axes.column(i) / std::max(divisors[i], 1);
    layout.size[i] = highest[i] == 0 ? 2 : fast_fft_size(3.5 * edges[i].length() / target.d_min());
  }
  layout.axes = Mat3::from_columns(edges[0], edges[1], edges[2]);
  if (!indices_.empty() && layout.count() >= layout_.count()) return;
  layout_ = layout;
  for (int i = 0; i < 3; ++i) {
    is_flat_[i] = highest[i] == 0;
    for (GridPoint& index : indices) {
      index[i] = wrapped(index[i] / std::max(divisors[i], 1), layout.size[i]);
    }
  }
  indices_ = std::move(indices);
}

void TranslationSearch::fill(std::span<const Phasor> terms, Grid3& grid) const {
  const Target& target = sought_.target();
  const size_t count = target.operations();
  const GridPoint size = layout_.size;
  const bool has_fixed = sought_.has_fixed();
  grid.clear();
  for (size_t row = 0; row < target.rows().size(); ++row) {
    const Phasor* own = &terms[row * count];
    const GridPoint* index = &indices_[row * count];
    double power = std::norm(sought_.fixed(row)) + 1e-12;
    for (size_t i = 0; i < count; ++i) power += std::norm(own[i]);
    const double amplitude = std::sqrt(power);
    const auto weight = static_cast<float>(
        target.rows()[row].rice(amplitude, sought_.explained(row)).by_calculated / amplitude);
    for (size_t i = 0; i < count; ++i) {
      const Phasor first = own[i] * weight;
      if (has_fixed) grid.add_wave(index[i], times(first, std::conj(sought_.fixed(row))));
      for (size_t j = 0; j < i; ++j) {
        const auto gap = [&](int axis) {
          const int difference = index[i][axis] - index[j][axis];
          return difference < 0 ? difference + size[axis] : difference;
        };
        grid.add_wave({gap(0), gap(1), gap(2)}, times(first, std::conj(own[j])));
      }
    }
  }
  grid.fft().backward();
}

std::vector<Vec3> TranslationSearch::peaks(const Grid3& grid, size_t most) const {
  struct Peak {
    float height;
    GridPoint point;
  };
  std::vector<Peak> best;
  float least = -HUGE_VALF;
  const auto length = [&](int i) { return is_flat_[i] ? 1 : layout_.size[i]; };
  for (int n = 0; n < length(1) * length(2); ++n) {
    GridPoint p{0, n % length(1), n / length(1)};
    const float* row = grid.row(p[1], p[2]);
    for (const int width = length(0); p[0] < width; ++p[0]) {
      if (row[p[0]] <= least || !grid.is_peak(p)) continue;
      best.insert(std::ranges::upper_bound(best, row[p[0]], std::greater(), &Peak::height),
                  {row[p[0]], p});
      if (best.size() > most) best.pop_back();
      if (best.size() == most) least = best.back().height;
    }
  }
  std::vector<Vec3> places;
  places.reserve(best.size());
  for (const Peak& peak : best) places.push_back(layout_.steps() * grid.summit_near(peak.point));
  if (places.empty()) places.emplace_back();
  return places;
}

std::vector<ScoredPose> TranslationSearch::best_places(const Mat3& turn, size_t most) const {
  const std::vector<Phasor> terms = sought_.terms(turn);
  const auto workspace = grids_.borrow();
  Grid3& grid = *workspace ? **workspace : workspace->emplace(layout_);
  fill(terms, grid);
  std::vector<ScoredPose> poses;
  for (const Vec3& place : peaks(grid, most)) {
    poses.push_back({{turn, place}, sought_.gain_at(terms, place)});
  }
  std::ranges::stable_sort(poses, std::greater(), &ScoredPose::gain);
  // Another choice of origin gives the same score.
  const auto is_same = [](const ScoredPose& a, const ScoredPose& b) {
    return std::abs(a.gain - b.gain) < 2e-3;
  };
  poses.erase(std::ranges::unique(poses, is_same).begin(), poses.end());
  return poses;
}

}  // namespace harker
