#include "harker/mr/translation_search.h"

#include <numeric>

namespace harker {

TranslationSearch::TranslationSearch(const MovingModel& moving, Grids& grids)
    : moving_(moving), grids_(grids) {
  const UnitCell& crystal = moving.target().crystal();
  try_grid(crystal.axes());
  try_grid(crystal.primitive_axes());
  list_terms();
}

void TranslationSearch::list_terms() {
  // The table grows as the square of the symmetry. Past this size, rows are listed as they are
  // used.
  constexpr size_t kMaxPlaces = 2'000'000;
  const size_t count = moving_.target().operations(), rows = moving_.target().rows().size();
  row_terms_ = FftGrid<float>({layout_.size[0], 1, 1}).row_length() / 2;
  pairs_per_row_ = count * (count - 1) / 2 + (moving_.has_fixed() ? count : 0);
  if (rows * pairs_per_row_ > kMaxPlaces) return;
  places_ = unset_vector<uint32_t>(rows * pairs_per_row_);
  parallel_each(rows, 128,
                [&](size_t row) { list_row(row, places_.data() + row * pairs_per_row_); });
  indices_ = UnsetVector<GridPoint>();
}

void TranslationSearch::list_row(size_t row, uint32_t* places) const {
  const size_t count = moving_.target().operations();
  const GridPoint size = layout_.size;
  const auto add = [&](const GridPoint& to, const GridPoint& from) {
    const bool is_mirrored = 2 * (to[0] - from[0] + (to[0] < from[0] ? size[0] : 0)) > size[0];
    const auto gap = [&](int axis) {
      const int difference = is_mirrored ? from[axis] - to[axis] : to[axis] - from[axis];
      return static_cast<size_t>(difference < 0 ? difference + size[axis] : difference);
    };
    *places++ = static_cast<uint32_t>(2 * ((gap(2) * size[1] + gap(1)) * row_terms_ + gap(0)) +
                                      (is_mirrored ? 1 : 0));
  };
  const GridPoint* index = &indices_[row * count];
  for (size_t i = 0; i < count; ++i) {
    if (moving_.has_fixed()) add(index[i], {});
    for (size_t j = 0; j < i; ++j) add(index[i], index[j]);
  }
}

const uint32_t* TranslationSearch::places_of(size_t row, std::span<uint32_t> two_rows) const {
  if (indices_.empty()) return places_.data() + row * pairs_per_row_;
  uint32_t* const places = two_rows.data() + row % 2 * pairs_per_row_;
  list_row(row, places);
  return places;
}

void TranslationSearch::try_grid(const Mat3& axes) {
  const LikelihoodTarget& target = moving_.target();
  const Mat3 to_indices = axes.transposed();
  const size_t count = target.operations();
  UnsetVector<GridPoint> indices(target.rows().size() * count);
  struct Range {
    GridPoint divisors{}, highest{};

    void operator+=(const Range& other) {
      for (int i = 0; i < 3; ++i) {
        if (divisors[i] != 1) divisors[i] = std::gcd(divisors[i], other.divisors[i]);
        highest[i] = std::max(highest[i], std::abs(other.highest[i]));
      }
    }
  };
  const Range range = ordered_sum(target.rows().size(), 128, Range(), [&](Range& sum, size_t row) {
    const Vec3 first = moving_.has_fixed() ? Vec3() : target.rows()[row].s;
    for (GridPoint* index = &indices[row * count]; const Vec3& mate : target.mates(row)) {
      const Vec3 k = rounded(to_indices * (mate - first));
      *index = {static_cast<int>(k.x), static_cast<int>(k.y), static_cast<int>(k.z)};
      sum += {*index, *index};
      ++index;
    }
  });
  const GridPoint &divisors = range.divisors, &highest = range.highest;
  // The terms reach twice the resolution, but the samples are exact however the terms alias.
  GridLayout layout;
  std::array<Vec3, 3> edges;
  for (int i = 0; i < 3; ++i) {
    edges[i] = axes.column(i) / std::max(divisors[i], 1);
    layout.size[i] = highest[i] == 0 ? 2 : fast_fft_size(3.5 * edges[i].length() / target.d_min());
  }
  layout.axes = Mat3::from_columns(edges[0], edges[1], edges[2]);
  if (!indices_.empty() && layout.count() >= layout_.count()) return;
  layout_ = layout;
  for (int i = 0; i < 3; ++i) is_flat_[i] = highest[i] == 0;
  parallel_each(indices.size(), 2048, [&](size_t n) {
    for (int i = 0; i < 3; ++i) {
      indices[n][i] = wrapped(indices[n][i] / std::max(divisors[i], 1), layout.size[i]);
    }
  });
  indices_ = std::move(indices);
}

void TranslationSearch::fill(const MovingModel::Terms& terms, Grid3& grid) const {
  const LikelihoodTarget& target = moving_.target();
  const size_t count = target.operations();
  const GridPoint size = layout_.size;
  const bool has_fixed = moving_.has_fixed();
  grid.clear();
  Phasor* const sums = grid.fft().terms(0, 0);
  std::vector<uint32_t> two_rows(2 * pairs_per_row_);
  const uint32_t *place = nullptr, *coming = places_of(0, two_rows);
  const auto add = [&](Phasor term) {
    constexpr std::array kSigns{1.0F, -1.0F};
    sums[*place / 2] += Phasor(term.real(), term.imag() * kSigns[*place % 2]);
    ++place;
  };
  BlockColumn weights;
  std::vector<Phasor> own(count);
  for (size_t row = 0; row < target.rows().size(); ++row) {
    const size_t block = row / kMateBlock, lane = row % kMateBlock;
    if (lane == 0) weights = moving_.translation_weights(terms, block);
    for (size_t i = 0; i < count; ++i) own[i] = terms[block * count + i][lane];
    place = std::exchange(coming, places_of(std::min(row + 1, target.rows().size() - 1), two_rows));
    for (size_t n = 0; n < pairs_per_row_; ++n) __builtin_prefetch(sums + coming[n] / 2, 1);
    for (size_t i = 0; i < count; ++i) {
      const Phasor first = own[i] * weights[lane];
      if (has_fixed) add(times(first, std::conj(moving_.fixed_e(row))));
      for (size_t j = 0; j < i; ++j) add(times(first, std::conj(own[j])));
    }
  }
  // The transform doubles every term for its conjugate, but for those of the first and last
  // columns.
  for (int n = 0; n < size[1] * size[2]; ++n) {
    for (const int x : {0, size[0] / 2}) grid.fft().terms(n % size[1], n / size[1])[x] *= 2;
  }
  grid.fft().backward();
}

std::vector<Vec3> TranslationSearch::peaks(const Grid3& grid, size_t max_count) const {
  struct Peak {
    float height;
    GridPoint point;
  };
  std::vector<Peak> best;
  float threshold = -HUGE_VALF;
  const auto length = [&](int i) { return is_flat_[i] ? 1 : layout_.size[i]; };
  for (int n = 0; n < length(1) * length(2); ++n) {
    GridPoint p{0, n % length(1), n / length(1)};
    const float* row = grid.row(p[1], p[2]);
    int higher = 0;
    for (int x = 0, width = length(0); x < width; ++x) higher += row[x] > threshold ? 1 : 0;
    if (higher == 0) continue;
    for (const int width = length(0); p[0] < width; ++p[0]) {
      if (row[p[0]] <= threshold || !grid.is_peak(p)) continue;
      best.insert(std::ranges::upper_bound(best, row[p[0]], std::greater(), &Peak::height),
                  {row[p[0]], p});
      if (best.size() > max_count) best.pop_back();
      if (best.size() == max_count) threshold = best.back().height;
    }
  }
  std::vector<Vec3> positions;
  positions.reserve(best.size());
  for (const Peak& peak : best) positions.push_back(layout_.steps() * grid.summit_near(peak.point));
  if (positions.empty()) positions.emplace_back();
  return positions;
}

std::vector<ScoredPose> TranslationSearch::best_positions(const Mat3& orientation,
                                                          size_t max_count) const {
  const MovingModel::Terms terms = moving_.terms(orientation);
  const auto workspace = grids_.borrow();
  // Only the grid's size matters, since positions come from layout_.
  const bool fits = *workspace && (*workspace)->layout().size == layout_.size;
  Grid3& grid = fits ? **workspace : workspace->emplace(layout_);
  fill(terms, grid);
  std::vector<ScoredPose> poses;
  for (const Vec3& position : peaks(grid, max_count)) {
    poses.push_back({{orientation, position}, moving_.translation_llg(terms, position)});
  }
  std::ranges::stable_sort(poses, std::greater(), &ScoredPose::llg);
  // Peaks that differ only by an allowed origin shift have the same LLG, but for rounding.
  const auto is_same = [](const ScoredPose& a, const ScoredPose& b) {
    return std::abs(a.llg - b.llg) < 0.01;
  };
  poses.erase(std::ranges::unique(poses, is_same).begin(), poses.end());
  return poses;
}

}  // namespace harker
