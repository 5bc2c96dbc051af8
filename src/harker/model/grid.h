// Grids over a periodic cell, and their Fourier terms by reflection.
#pragma once

#include <complex>
#include <span>
#include <vector>

#include "harker/core/fft.h"
#include "harker/crystal/unit_cell.h"

namespace harker {

using Complex = std::complex<double>;
using GridPoint = std::array<int, 3>;

struct OnGrid;  // the frame of grid coordinates, in which the grid points are whole numbers
using GridVector = Vector<OnGrid>;

inline GridVector coordinates_of(const GridPoint& p) {
  return {1.0 * p[0], 1.0 * p[1], 1.0 * p[2]};
}

/// The first and last planes of points that a sphere cuts along one axis, given that axis's row of
/// the matrix from Cartesian to grid coordinates.
inline std::pair<int, int> planes_cut(const Vec3& row, const Vec3& centre, double radius) {
  const double middle = row.dot(centre), reach = radius * row.length();
  return {static_cast<int>(std::ceil(middle - reach)),
          static_cast<int>(std::floor(middle + reach))};
}

inline int wrapped(int i, int size) {
  if (i >= 0 && i < size) return i;
  return (i %= size) < 0 ? i + size : i;
}

struct GridLayout {
  /// The columns are the cell's edges.
  Mat3 axes;
  GridPoint size{1, 1, 1};

  /// The smallest grid that aliases no worse than a cubic one of this spacing, in angstroms. An
  /// InputError if it would not fit into memory.
  static GridLayout with_spacing(const Mat3& axes, double spacing);
  /// A grid over the conventional cell, whose points the space group maps onto one another.
  static GridLayout symmetric(const UnitCell& crystal, double spacing);

  /// Takes grid coordinates to Cartesian ones: the columns are the steps from point to point.
  Matrix<Cartesian, OnGrid> steps() const;
  size_t count() const { return size_t{1} * size[0] * size[1] * size[2]; }
  double point_volume() const { return std::abs(steps().determinant()); }
  FftShape shape() const { return {size[0], size[1], size[2]}; }
  /// Calls visit(point, its squared distance) for the points of a box around a sphere, unwrapped.
  template <class Visit>
  void for_each_near(const Vec3& centre, double radius, const Visit& visit) const {
    const auto to_cartesian = steps();
    const auto to_grid = to_cartesian.inverse();
    const auto [x0, x1] = planes_cut(to_grid.rows[0], centre, radius);
    const auto [y0, y1] = planes_cut(to_grid.rows[1], centre, radius);
    const auto [z0, z1] = planes_cut(to_grid.rows[2], centre, radius);
    for (GridPoint p{x0, y0, z0}; p[2] <= z1; ++p[2]) {
      for (p[1] = y0; p[1] <= y1; ++p[1]) {
        for (p[0] = x0; p[0] <= x1; ++p[0]) {
          visit(p, (to_cartesian * coordinates_of(p) - centre).length_squared());
        }
      }
    }
  }
};

/// A map over one cell, or in the same memory its Fourier transform.
class Grid3 {
 public:
  explicit Grid3(const GridLayout& layout)
      : layout_(layout), to_grid_(layout.steps().inverse()), fft_(layout.shape()) {}

  const GridLayout& layout() const { return layout_; }
  FftGrid<float>& fft() { return fft_; }
  float* row(int y, int z) const { return fft_.row(y, z); }
  /// The value at any grid point, inside the cell or not.
  float& at(const GridPoint& p) const {
    const GridPoint& n = layout_.size;
    return row(wrapped(p[1], n[1]), wrapped(p[2], n[2]))[wrapped(p[0], n[0])];
  }
  /// The value at a Cartesian position, by trilinear interpolation.
  double interpolated(const Vec3& position) const;
  /// Whether none of the 26 neighbours is higher.
  bool is_peak(const GridPoint& p) const;
  /// The position of the maximum near a grid point, from a parabola along each axis.
  GridVector summit_near(const GridPoint& p) const;
  double root_mean_square() const;
  /// A copy of the values with no padding between the rows, and x running fastest.
  std::vector<float> values() const;

  void clear();
  /// Adds the Fourier term Re(z exp(2 pi i k.x)) to what the backward transform will give. Each
  /// index of k is wrapped into the grid's size.
  void add_wave(const GridPoint& k, std::complex<float> z) {
    const GridPoint& n = layout_.size;
    const auto minus = [&](int i) { return k[i] == 0 ? 0 : n[i] - k[i]; };
    if (2 * k[0] <= n[0]) fft_.terms(k[1], k[2])[k[0]] += z * 0.5F;
    if (2 * minus(0) <= n[0]) fft_.terms(minus(1), minus(2))[minus(0)] += std::conj(z) * 0.5F;
  }
  [[gnu::always_inline]] void prefetch_wave(const GridPoint& k) const {
    const GridPoint& n = layout_.size;
    const bool is_stored = 2 * k[0] <= n[0];
    const auto at = [&](int i) { return is_stored || k[i] == 0 ? k[i] : n[i] - k[i]; };
    __builtin_prefetch(fft_.terms(at(1), at(2)) + at(0));
  }
  /// After the forward transform, the sum over the points of value exp(2 pi i k.x). k is wrapped.
  std::complex<float> wave(const GridPoint& k) const {
    const GridPoint& n = layout_.size;
    const auto minus = [&](int i) { return k[i] == 0 ? 0 : n[i] - k[i]; };
    return 2 * k[0] <= n[0] ? std::conj(fft_.terms(k[1], k[2])[k[0]])
                            : fft_.terms(minus(1), minus(2))[minus(0)];
  }

 private:
  GridLayout layout_;
  Matrix<OnGrid, Cartesian> to_grid_;
  FftGrid<float> fft_;
};

/// Fourier analysis and synthesis between a grid and a list of unique reflections. Symmetry is
/// applied to the Fourier terms, so the grid need hold only one copy of a model.
class ReflectionTransform {
 public:
  ReflectionTransform(const GridLayout& layout, std::span<const Operation> operations,
                      std::span<const Vec3> reflections);

  /// Structure factors: for each s, the integral of the map times the sum over the operations of
  /// exp(2 pi i s.(op x)). The grid is spoilt. For `planes`, see FftSupport.
  std::vector<Complex> analyse(Grid3& grid, std::vector<int> planes = {}) const;
  /// The adjoint of analyse(): sets each x to sum Re(conj(coefficient) exp(2 pi i s.(op x))).
  void synthesise(std::span<const Complex> coefficients, Grid3& grid,
                  std::vector<int> planes = {}) const;

 private:
  struct Wave {
    GridPoint index;
    std::complex<float> phase;
  };
  /// The reflections in one task.
  size_t block() const { return 1024 / operations_; }

  /// The terms lie scattered over the grid, so those of a later reflection are asked for early.
  void prefetch_after(size_t reflection, const Grid3& grid) const;

  size_t operations_;
  UnsetVector<Wave> waves_;
  /// The highest frequencies along x and y.
  int max_x_ = 0, max_y_ = 0;
};

}  // namespace harker
