#pragma once

#include <cstring>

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

  /// A grid cell's first sample, and a point's fractional position in that cell.
  struct GridCell {
    const Phasor* first;
    float u, v, w;
  };
  /// Also prefetches the samples, so locate some dozens of points before reading any.
  GridCell locate(const Vec3& s) const {
    const auto x = static_cast<float>(s.x * box_.x + half_[0]),
               y = static_cast<float>(s.y * box_.y + half_[1]),
               z = static_cast<float>(s.z * box_.z + half_[2]);
    const auto i = static_cast<int>(x), j = static_cast<int>(y), k = static_cast<int>(z);
    const Phasor* const first = &values_[k * plane_ + j * row_ + i];
    for (const size_t step : {size_t{0}, row_, plane_, plane_ + row_}) {
      __builtin_prefetch(first + step);
    }
    return {first, x - static_cast<float>(i), y - static_cast<float>(j), z - static_cast<float>(k)};
  }

  struct ValueAndGradient {
    Phasor value;
    std::array<Phasor, 3> by_s;
  };
  /// Trilinear interpolation of F(s) and of its gradient dF/ds.
  ValueAndGradient gradient_at(const GridCell& p) const {
    const Pair first = pair_at(p.first), behind = pair_at(p.first + plane_);
    const Pair near_step = pair_at(p.first + row_) - first;
    const Pair far_step = pair_at(p.first + plane_ + row_) - behind;
    const Pair near = first + near_step * p.v;
    const Pair by_z = behind + far_step * p.v - near;
    const Pair value = near + by_z * p.w;
    const auto gap = [](const Pair& pair) { return Phasor(pair[2] - pair[0], pair[3] - pair[1]); };
    const auto between = [&](const Pair& pair) {
      return Phasor(pair[0], pair[1]) + gap(pair) * p.u;
    };
    return {between(value),
            {gap(value) * static_cast<float>(box_.x),
             between(near_step + (far_step - near_step) * p.w) * static_cast<float>(box_.y),
             between(by_z) * static_cast<float>(box_.z)}};
  }
  Phasor at(const GridCell& cell) const { return gradient_at(cell).value; }
  Phasor at(const Vec3& s) const { return at(locate(s)); }

 private:
  // Two neighbours along x, in one register.
  using Pair = float __attribute__((vector_size(16)));
  static Pair pair_at(const Phasor* first) {
    Pair pair;
    std::memcpy(&pair, static_cast<const void*>(first), sizeof(pair));
    return pair;
  }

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
