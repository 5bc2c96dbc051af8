#include "harker/model/grid.h"

#include <fmt/core.h>

#include <numeric>

#include "harker/core/error.h"

namespace harker {
namespace {

// The length of the shortest reciprocal vector that the grid aliases to zero.
double shortest_alias(const GridLayout& layout) {
  const auto aliases = layout.steps().inverse().transposed();
  double shortest = HUGE_VAL;
  for (int n = 0; n < 13; ++n) {
    const GridPoint k{n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1};
    shortest = std::min(shortest, (aliases * coordinates_of(k)).length());
  }
  return shortest;
}

}  // namespace

GridLayout GridLayout::with_spacing(const Mat3& axes, double spacing) {
  // A run holds about this many bytes for each point of its largest grid.
  constexpr double kBytesPerPoint = 12;
  const double points = std::abs(axes.determinant()) / std::pow(spacing, 3);
  if (points > 1e8 && points * kBytesPerPoint > static_cast<double>(available_memory())) {
    throw InputError(
        fmt::format("a grid of {:.2g} points would not fit into memory: set a lower "
                    "resolution with --d-min",
                    points));
  }
  const Mat3 reciprocal = axes.inverse();
  GridLayout layout{axes};
  for (int attempt = 0;; ++attempt) {
    for (int i = 0; i < 3; ++i) {
      layout.size[i] =
          fast_fft_size(std::pow(1.03, attempt) / (reciprocal.rows[i].length() * spacing));
    }
    if (shortest_alias(layout) * spacing > 0.999) return layout;
  }
}

GridLayout GridLayout::symmetric(const UnitCell& crystal, double spacing) {
  GridLayout layout = with_spacing(crystal.axes(), spacing);
  GridPoint factors{1, 1, 1};
  const std::vector<Operation> operations = crystal.group().operations();
  for (const Operation& op : operations) {
    for (int i = 0; i < 3; ++i) {
      const auto parts = static_cast<int>(std::lround(24 * op.translation[i]));
      factors[i] = std::lcm(factors[i], 24 / std::gcd(24, parts));
    }
  }
  for (const Operation& op : operations) {
    for (int n = 0; n < 9; ++n) {
      if (op.rotation.rows[n / 3][n % 3] == 0) continue;
      layout.size[n / 3] = std::max(layout.size[n / 3], layout.size[n % 3]);
      factors[n / 3] = std::lcm(factors[n / 3], factors[n % 3]);
    }
  }
  for (int i = 0; i < 3; ++i) {
    while (layout.size[i] % factors[i] != 0) layout.size[i] = fast_fft_size(layout.size[i] + 1);
  }
  return layout;
}

Matrix<Cartesian, OnGrid> GridLayout::steps() const {
  return Matrix<Cartesian, OnGrid>::from_columns(axes.column(0) / size[0], axes.column(1) / size[1],
                                                 axes.column(2) / size[2]);
}

double Grid3::interpolated(const Vec3& position) const {
  const GridVector p = to_grid_ * position;
  const GridVector low{std::floor(p.x), std::floor(p.y), std::floor(p.z)}, t = p - low;
  const GridPoint& n = layout_.size;
  const int x0 = wrapped(static_cast<int>(low.x), n[0]), x1 = wrapped(x0 + 1, n[0]);
  const int y0 = wrapped(static_cast<int>(low.y), n[1]), y1 = wrapped(y0 + 1, n[1]);
  const int z0 = wrapped(static_cast<int>(low.z), n[2]), z1 = wrapped(z0 + 1, n[2]);
  const auto between = [](double a, double b, double fraction) { return a + (b - a) * fraction; };
  const auto along_x = [&](int y, int z) { return between(row(y, z)[x0], row(y, z)[x1], t.x); };
  const auto along_y = [&](int z) { return between(along_x(y0, z), along_x(y1, z), t.y); };
  return between(along_y(z0), along_y(z1), t.z);
}

bool Grid3::is_peak(const GridPoint& p) const {
  const float value = at(p);
  for (int n = 0; n < 27; ++n) {
    // From the nearest plane on, where a higher value is likeliest.
    const int m = (n + 12) % 27;
    if (at({p[0] + m % 3 - 1, p[1] + m / 3 % 3 - 1, p[2] + m / 9 - 1}) > value) return false;
  }
  return true;
}

GridVector Grid3::summit_near(const GridPoint& p) const {
  const auto along = [&](int axis) {
    GridPoint below = p, above = p;
    --below[axis];
    ++above[axis];
    const double bend = 2.0 * at(p) - at(below) - at(above);
    return p[axis] + (bend > 0 ? (at(above) - at(below)) / (2 * bend) : 0);
  };
  return {along(0), along(1), along(2)};
}

double Grid3::root_mean_square() const {
  const GridPoint& n = layout_.size;
  const double total = ordered_sum(n[2], 1, 0.0, [&](double& sum, size_t z) {
    for (int y = 0; y < n[1]; ++y) {
      const float* values = row(y, static_cast<int>(z));
      sum += std::inner_product(values, values + n[0], values, 0.0F);
    }
  });
  return std::sqrt(total / static_cast<double>(layout_.count()));
}

std::vector<float> Grid3::values() const {
  std::vector<float> packed(layout_.count());
  fft_.pack(packed);
  return packed;
}

void Grid3::clear() {
  parallel_for(layout_.size[2], [&](size_t z) {
    std::fill_n(row(0, static_cast<int>(z)), fft_.row_length() * layout_.size[1], 0.0F);
  });
}

ReflectionTransform::ReflectionTransform(const GridLayout& layout,
                                         std::span<const Operation> operations,
                                         std::span<const Vec3> reflections)
    : operations_(operations.size()),
      waves_(unset_vector<Wave>(operations.size() * reflections.size())) {
  double longest = 0;
  for (const Vec3& s : reflections) longest = std::max(longest, s.length_squared());
  max_x_ = static_cast<int>(std::sqrt(longest) * layout.axes.column(0).length()) + 1;
  max_y_ = static_cast<int>(std::sqrt(longest) * layout.axes.column(1).length()) + 1;
  std::vector<Mat3> to_indices;
  for (const Operation& op : operations) {
    to_indices.push_back((op.rotation * layout.axes).transposed());
  }
  // Symmetry shifts phases by whole 24ths of a turn.
  std::array<std::complex<float>, 24> phases;
  for (int i = 0; i < 24; ++i) phases[i] = std::polar(1.0, 2 * kPi * i / 24);
  const auto whole = [](double x, int size) {
    return wrapped(static_cast<int>(std::lrint(x)), size);
  };
  parallel_each(reflections.size(), block(), [&](size_t h) {
    for (size_t n = 0; n < operations_; ++n) {
      const Vec3 k = to_indices[n] * reflections[h];
      waves_[h * operations_ + n] = {
          {whole(k.x, layout.size[0]), whole(k.y, layout.size[1]), whole(k.z, layout.size[2])},
          phases[whole(24 * reflections[h].dot(operations[n].translation), 24)]};
    }
  });
}

// GCC drops a call that only prefetches, unless it is inlined first.
[[gnu::always_inline]] inline void ReflectionTransform::prefetch_after(size_t reflection,
                                                                       const Grid3& grid) const {
  constexpr size_t kWavesAhead = 48;
  const size_t first = reflection * operations_ + kWavesAhead;
  for (size_t n = first; n < std::min(first + operations_, waves_.size()); ++n) {
    grid.prefetch_wave(waves_[n].index);
  }
}

std::vector<Complex> ReflectionTransform::analyse(Grid3& grid, std::vector<int> planes) const {
  grid.fft().forward({std::move(planes), max_x_, max_y_});
  const double volume = grid.layout().point_volume();
  std::vector<Complex> factors(waves_.size() / operations_);
  parallel_each(factors.size(), block(), [&](size_t h) {
    prefetch_after(h, grid);
    Complex sum;
    for (const Wave& wave : std::span(waves_).subspan(h * operations_, operations_)) {
      sum += Complex(grid.wave(wave.index) * wave.phase);
    }
    factors[h] = sum * volume;
  });
  return factors;
}

void ReflectionTransform::synthesise(std::span<const Complex> coefficients, Grid3& grid,
                                     std::vector<int> planes) const {
  grid.clear();
  // Unique reflections have no term in common.
  parallel_each(coefficients.size(), block(), [&](size_t h) {
    prefetch_after(h, grid);
    const std::complex<float> coefficient(std::conj(coefficients[h]));
    for (const Wave& wave : std::span(waves_).subspan(h * operations_, operations_)) {
      grid.add_wave(wave.index, coefficient * wave.phase);
    }
  });
  grid.fft().backward({std::move(planes), max_x_, max_y_});
}

}  // namespace harker
