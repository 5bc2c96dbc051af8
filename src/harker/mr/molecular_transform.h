#pragma once

#include "harker/model/structure_factors.h"

namespace harker {

using Phasor = std::complex<float>;

/// Without the standard product's care for infinities, which costs a call.
inline Phasor times(Phasor a, Phasor b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// The continuous transform of one molecule, sampled once so that any orientation is only looked
/// up.
class MolecularTransform {
 public:
  /// The atoms lie about the origin, best with their longest extents along the axes.
  MolecularTransform(std::vector<Atom> atoms, double d_min, const Scattering& scattering);

  /// The finest resolution at which these atoms' transform stays within a fair share of memory.
  static double finest_resolution(std::span<const Atom> atoms);

  double d_min() const { return d_min_; }
  /// The atoms' span along each axis.
  const Vec3& extent() const { return extent_; }
  /// What brings the mean square at this resolution to 1.
  double normaliser(double s2) const;

  Phasor at(const Vec3& s) const { return look_up<false>(s).value; }
  struct Slopes {
    Phasor value;
    std::array<Phasor, 3> by_s;
  };
  Slopes slopes_at(const Vec3& s) const { return look_up<true>(s); }

 private:
  void find_normalisers();

  template <bool kWithSlopes>
  Slopes look_up(const Vec3& s) const {
    const auto x = static_cast<float>(s.x * box_.x + half_[0]),
               y = static_cast<float>(s.y * box_.y + half_[1]),
               z = static_cast<float>(s.z * box_.z + half_[2]);
    const auto i = static_cast<int>(x), j = static_cast<int>(y), k = static_cast<int>(z);
    const float u = x - static_cast<float>(i), v = y - static_cast<float>(j),
                w = z - static_cast<float>(k);
    const Phasor* first = &values_[k * plane_ + j * row_ + i];
    std::array<Phasor, 4> step, edge;
    for (size_t n = 0; n < 4; ++n) {
      const Phasor* pair = first + (n & 1) * row_ + (n >> 1) * plane_;
      step[n] = pair[1] - pair[0];
      edge[n] = pair[0] + step[n] * u;
    }
    const auto between = [](Phasor a, Phasor b, float t) { return a + (b - a) * t; };
    const Phasor near = between(edge[0], edge[1], v), far = between(edge[2], edge[3], v);
    Slopes result{between(near, far, w)};
    if constexpr (kWithSlopes) {
      result.by_s = {between(between(step[0], step[1], v), between(step[2], step[3], v), w) *
                         static_cast<float>(box_.x),
                     between(edge[1] - edge[0], edge[3] - edge[2], w) * static_cast<float>(box_.y),
                     (far - near) * static_cast<float>(box_.z)};
    }
    return result;
  }

  double d_min_;
  Vec3 extent_, box_;
  GridPoint half_{};
  size_t row_ = 0, plane_ = 0;
  std::vector<Phasor> values_;
  /// In even steps of s.
  std::vector<double> normalisers_;
};

}  // namespace harker
