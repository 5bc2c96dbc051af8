// Three-dimensional vectors and matrices, tagged with their frame. The tags keep Miller indices,
// positions on a panel and Cartesian vectors apart. They do not tell one Cartesian frame from
// another, real space from reciprocal, or fractional coordinates from Cartesian ones.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

namespace harker {

inline constexpr double kPi = std::numbers::pi;
constexpr double radians(double angle) { return angle * (kPi / 180); }
constexpr double degrees(double angle) { return angle * (180 / kPi); }
template <class T>
constexpr T square(T value) {
  return value * value;
}

struct Cartesian;  // orthonormal axes: the laboratory's (imgCIF), the crystal mount's or a model's
struct Indices;    // multiples of the reciprocal axes
struct OnPanel;    // homogeneous millimetres along a panel's fast and slow axes

template <class Frame>
struct Vector {
  double x = 0, y = 0, z = 0;

  constexpr double operator[](int i) const { return i == 0 ? x : (i == 1 ? y : z); }
  constexpr Vector operator+(const Vector& v) const { return {x + v.x, y + v.y, z + v.z}; }
  constexpr Vector operator-(const Vector& v) const { return {x - v.x, y - v.y, z - v.z}; }
  constexpr Vector operator-() const { return {-x, -y, -z}; }
  constexpr Vector operator*(double f) const { return {x * f, y * f, z * f}; }
  constexpr Vector operator/(double f) const { return *this * (1 / f); }
  constexpr Vector& operator+=(const Vector& v) { return *this = *this + v; }
  constexpr double dot(const Vector& v) const { return x * v.x + y * v.y + z * v.z; }
  constexpr Vector cross(const Vector& v) const {
    return {y * v.z - z * v.y, z * v.x - x * v.z, x * v.y - y * v.x};
  }
  constexpr double length_squared() const { return dot(*this); }
  double length() const { return std::sqrt(length_squared()); }
  Vector unit() const { return *this / length(); }
  double angle_to(const Vector& v) const { return std::atan2(cross(v).length(), dot(v)); }
};

/// Takes vectors in the frame From to the frame To.
template <class To, class From>
struct Matrix {
  std::array<Vector<From>, 3> rows{};

  static constexpr Matrix identity() { return {{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}}; }
  static constexpr Matrix from_columns(const Vector<To>& a, const Vector<To>& b,
                                       const Vector<To>& c) {
    return {{{{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}}}};
  }
  constexpr Vector<To> column(int j) const { return {rows[0][j], rows[1][j], rows[2][j]}; }
  constexpr Vector<To> operator*(const Vector<From>& v) const {
    return {rows[0].dot(v), rows[1].dot(v), rows[2].dot(v)};
  }
  template <class Source>
  constexpr Matrix<To, Source> operator*(const Matrix<From, Source>& m) const {
    const auto row = [&](int i) {
      return m.rows[0] * rows[i].x + m.rows[1] * rows[i].y + m.rows[2] * rows[i].z;
    };
    return {{row(0), row(1), row(2)}};
  }
  constexpr Matrix operator*(double f) const { return {{rows[0] * f, rows[1] * f, rows[2] * f}}; }
  constexpr Matrix operator+(const Matrix& m) const {
    return {{rows[0] + m.rows[0], rows[1] + m.rows[1], rows[2] + m.rows[2]}};
  }
  constexpr Matrix operator-(const Matrix& m) const { return *this + m * -1; }
  constexpr Matrix<From, To> transposed() const { return {{column(0), column(1), column(2)}}; }
  constexpr double determinant() const { return rows[0].dot(rows[1].cross(rows[2])); }
  constexpr Matrix<From, To> inverse() const {
    const double f = 1 / determinant();
    return Matrix<From, To>::from_columns(rows[1].cross(rows[2]) * f, rows[2].cross(rows[0]) * f,
                                          rows[0].cross(rows[1]) * f);
  }
  /// The sum of the products of corresponding elements.
  constexpr double dot(const Matrix& m) const {
    return rows[0].dot(m.rows[0]) + rows[1].dot(m.rows[1]) + rows[2].dot(m.rows[2]);
  }
};

using Vec3 = Vector<Cartesian>;
using Mat3 = Matrix<Cartesian, Cartesian>;
using FractionalIndex = Vector<Indices>;
/// The columns are a*, b* and c*: the "A" or "UB" matrix.
using ReciprocalBasis = Matrix<Cartesian, Indices>;
/// The rows are a, b and c: the inverse of a ReciprocalBasis.
using RealBasis = Matrix<Indices, Cartesian>;

inline constexpr std::array<Vec3, 3> kUnitVectors = Mat3::identity().rows;

template <class To, class From>
constexpr Matrix<To, From> outer(const Vector<To>& a, const Vector<From>& b) {
  return {{b * a.x, b * a.y, b * a.z}};
}

/// A right-handed rotation about a unit axis, by an angle in radians (Rodrigues's formula).
inline Mat3 rotation(const Vec3& axis, double angle) {
  const Mat3 cross{{{{0, -axis.z, axis.y}, {axis.z, 0, -axis.x}, {-axis.y, axis.x, 0}}}};
  const double cosine = std::cos(angle);
  return Mat3::identity() * cosine + cross * std::sin(angle) + outer(axis, axis) * (1 - cosine);
}

/// A rotation about the vector, by its length in radians.
inline Mat3 rotation(const Vec3& vector) {
  const double angle = vector.length();
  return angle > 0 ? rotation(vector / angle, angle) : Mat3::identity();
}

/// The rotation vector of a matrix that is near the identity; a small strain does not change it.
constexpr Vec3 small_rotation_of(const Mat3& m) {
  const auto& [a, b, c] = m.rows;
  return Vec3{c.y - b.z, a.z - c.x, b.x - a.y} / 2;
}

/// Some unit vector at right angles to v.
inline Vec3 perpendicular(const Vec3& v) {
  return v.cross(std::abs(v.x) < 0.6 * v.length() ? kUnitVectors[0] : kUnitVectors[1]).unit();
}

}  // namespace harker
