#pragma once

#include "harker/model/structure_factors.h"

namespace harker {

using Phasor = std::complex<float>;

/// The complex product, without std::complex's care for infinities, which costs a call.
inline Phasor times(Phasor a, Phasor b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// The continuous Fourier transform of one molecule. It is sampled once on a fine grid, and the
/// structure factors of any orientation are then interpolated.
class MolecularTransform {
 public:
  /// The atoms must be centred on the origin, and should have x, y and z as their principal axes.
  MolecularTransform(std::vector<Atom> atoms, double d_min, const Scattering& scattering);

  /// The finest resolution at which the transform of these atoms stays within its memory limit.
  static double finest_resolution(std::span<const Atom> atoms);

  double d_min() const { return d_min_; }
  /// The atoms' span along each axis.
  const Vec3& extent() const { return extent_; }
  /// 1 / sqrt(<|F|^2>) at s2 = 1/d^2, which turns F into E.
  double normaliser(double s2) const;

  /// The samples: F(s) lies at the grid coordinates s box + half, component by component.
  struct Table {
    const Phasor* values;
    size_t row, plane;
    Vec3 box;
    GridPoint half;
  };
  Table table() const { return {values_.data(), row_, plane_, box_, half_}; }

  /// Trilinear interpolation. mate_loops.h does it for many points at once.
  Phasor at(const Vec3& s) const {
    const auto x = static_cast<float>(s.x * box_.x + half_[0]),
               y = static_cast<float>(s.y * box_.y + half_[1]),
               z = static_cast<float>(s.z * box_.z + half_[2]);
    const auto i = static_cast<int>(x), j = static_cast<int>(y), k = static_cast<int>(z);
    const auto between = [](Phasor a, Phasor b, float place, int whole) {
      return a + (b - a) * (place - static_cast<float>(whole));
    };
    const auto along_x = [&](const Phasor* first) { return between(first[0], first[1], x, i); };
    const auto along_y = [&](const Phasor* first) {
      return between(along_x(first), along_x(first + row_), y, j);
    };
    const Phasor* const first = &values_[k * plane_ + j * row_ + i];
    return between(along_y(first), along_y(first + plane_), z, k);
  }

 private:
  void find_normalisers();

  double d_min_;
  Vec3 extent_, box_;
  GridPoint half_{};
  size_t row_ = 0, plane_ = 0;
  std::vector<Phasor> values_;
  /// One for each shell; the shells are of equal width in 1/d.
  std::vector<double> normalisers_;
};

}  // namespace harker
