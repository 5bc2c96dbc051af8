// Miller indices, and the exact linear maps between them.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harker/core/cell.h"
#include "harker/core/vector.h"

namespace harker {

struct Miller {
  int h = 0, k = 0, l = 0;

  auto operator<=>(const Miller&) const = default;
  Miller operator-() const { return {-h, -k, -l}; }
  Miller operator+(const Miller& m) const { return {h + m.h, k + m.k, l + m.l}; }
  Miller operator-(const Miller& m) const { return *this + -m; }
  int operator[](int i) const { return i == 0 ? h : (i == 1 ? k : l); }
  int dot(const Miller& m) const { return h * m.h + k * m.k + l * m.l; }
  Miller cross(const Miller& m) const {
    return {k * m.l - l * m.k, l * m.h - h * m.l, h * m.k - k * m.h};
  }
  bool is_origin() const { return *this == Miller{}; }
  FractionalIndex real() const { return {1.0 * h, 1.0 * k, 1.0 * l}; }
  static Miller nearest(const FractionalIndex& f) {
    const auto round = [](double x) { return static_cast<int>(x + (x < 0 ? -0.5 : 0.5)); };
    return {round(f.x), round(f.y), round(f.z)};
  }

  /// Packs the indices into 36 bits that sort as they do. Each must be under kIndexLimit in size.
  uint64_t key() const {
    const auto field = [](int i) { return static_cast<uint64_t>(i + int64_t{kIndexLimit}); };
    return field(h) << 24 | field(k) << 12 | field(l);
  }
  static Miller from_key(uint64_t key) {
    const auto field = [&](int shift) {
      return static_cast<int>(key >> shift & 4095) - kIndexLimit;
    };
    return {field(24), field(12), field(0)};
  }
  static constexpr int kIndexLimit = 2048;
};

/// Fractional indices less the nearest whole ones.
inline FractionalIndex index_residual(const FractionalIndex& f) {
  return f - Miller::nearest(f).real();
}

/// Every triple from -limit to +limit, in ascending order.
std::vector<Miller> indices_within(int limit);

/// An integer matrix, by default the identity. It acts on Miller indices as a column, and so also
/// on the rows a, b and c of a real basis.
struct IntMatrix {
  std::array<Miller, 3> rows{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

  auto operator<=>(const IntMatrix&) const = default;
  Miller operator*(const Miller& m) const {
    return {rows[0].dot(m), rows[1].dot(m), rows[2].dot(m)};
  }
  IntMatrix operator*(const IntMatrix& m) const {
    const IntMatrix t = m.transposed();
    return {{t * rows[0], t * rows[1], t * rows[2]}};
  }
  IntMatrix operator-() const { return {{-rows[0], -rows[1], -rows[2]}}; }
  Miller column(int j) const { return {rows[0][j], rows[1][j], rows[2][j]}; }
  IntMatrix transposed() const { return {{column(0), column(1), column(2)}}; }
  int determinant() const { return rows[0].dot(rows[1].cross(rows[2])); }
  int trace() const { return rows[0].h + rows[1].k + rows[2].l; }
  /// The inverse times the determinant, and so a proper rotation's inverse.
  IntMatrix adjugate() const {
    return IntMatrix{{rows[1].cross(rows[2]), rows[2].cross(rows[0]), rows[0].cross(rows[1])}}
        .transposed();
  }
  Matrix<Indices, Indices> real() const {
    return {{rows[0].real(), rows[1].real(), rows[2].real()}};
  }
};

/// An exact change of basis, which moves indices, cells and orientations together.
class BasisChange {
 public:
  BasisChange() = default;
  explicit BasisChange(const IntMatrix& numerator, int denominator = 1);

  bool operator==(const BasisChange&) const = default;
  /// The change that applies `first`, and then this one.
  BasisChange operator*(const BasisChange& first) const;
  BasisChange inverse() const;

  /// The new indices; empty where the new lattice has no such reflection.
  std::optional<Miller> apply(const Miller& hkl) const;
  /// A symmetry rotation in the new basis; empty if it is not one of the new lattice.
  std::optional<IntMatrix> apply(const IntMatrix& rotation) const;
  RealBasis apply(const RealBasis& basis) const { return real() * basis; }
  ReciprocalBasis apply(const ReciprocalBasis& basis) const { return basis * real().inverse(); }
  Cell apply(const Cell& cell) const {
    return Cell::of(real() * cell.metric() * real().transposed());
  }
  Matrix<Indices, Indices> real() const { return numerator_.real() * (1.0 / denominator_); }
  /// The reindexing operator as it is usually written, such as "k,h,-l".
  std::string text() const;

 private:
  IntMatrix numerator_;
  int denominator_ = 1;
};

}  // namespace harker
