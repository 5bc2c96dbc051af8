#pragma once

#include "harker/mr/search_data.h"

namespace harker {

/// exp(2 pi i turns), to 1e-5.
class UnitCircle {
 public:
  UnitCircle();
  Phasor operator()(double turns) const {
    // Adding this rounds to a whole number, and leaves that in the low bits.
    constexpr double kRounding = 0x1.8p52;
    const double steps = turns * kSteps, shifted = steps + kRounding;
    const auto rest = static_cast<float>((steps - (shifted - kRounding)) * (2 * kPi / kSteps));
    return times(points_[std::bit_cast<uint64_t>(shifted) % kSteps], {1, rest});
  }

 private:
  static constexpr int kSteps = 1024;
  std::array<Phasor, kSteps> points_;
};

/// What placed parts give each row: their normalised structure factor, times sigma-A, and the sum
/// of their sigma-A squared.
struct Background {
  std::vector<Phasor> factors;
  std::vector<double> explained;
};

/// The data to one resolution and in one group, against which placements are scored.
class Target {
 public:
  Target(const SearchData& data, const SpaceGroup& group, double d_min);

  const UnitCell& crystal() const { return crystal_; }
  std::span<const SearchRow> rows() const { return rows_; }
  double d_min() const { return d_min_; }
  size_t operations() const { return crystal_.operations().size(); }

  /// A row as one operation's copy sees it: the copy adds T(s) exp(2 pi i (s.x + turns)).
  struct Mate {
    Vec3 s;
    double turns = 0;
  };
  std::span<const Mate> mates(size_t row) const {
    return std::span(mates_).subspan(row * operations(), operations());
  }
  Phasor phase(const Mate& mate, const Vec3& place) const {
    return circle_(mate.s.dot(place) + mate.turns);
  }

  Background background_of(std::span<const Part> parts) const;
  /// The log-likelihood gain.
  double gain_of(const Background& background) const;

 private:
  UnitCell crystal_;
  std::span<const SearchRow> rows_;
  double d_min_;
  std::vector<Mate> mates_;
  UnitCircle circle_;
};

/// What is sought next: one copy of a component, or copies in one orientation at fixed offsets.
class Sought {
 public:
  Sought(const Target& target, const Background& background, const Part& part,
         std::vector<Vec3> offsets);

  const Target& target() const { return target_; }
  const Component& component() const { return *part_.component; }
  std::vector<Part> parts_at(const Operation& pose) const;

  /// For each row's mates, what they add with the centre at the origin.
  std::vector<Phasor> terms(const Mat3& turn) const;
  /// The log-likelihood gain with those terms at a place, and with the place unknown (Storoni,
  /// McCoy and Read 2004, Acta Cryst. D60, 432).
  double gain_at(std::span<const Phasor> terms, const Vec3& place) const;
  double gain_anywhere(std::span<const Phasor> terms) const;
  /// For each row, the derivative of the second of these by the terms' power, at its mean.
  std::vector<double> rotation_weights() const;

  const Phasor& fixed(size_t row) const { return background_.factors[row]; }
  bool has_fixed() const { return background_.explained.front() > 0; }
  /// With the sought copies.
  double explained(size_t row) const { return explained_[row]; }

 private:
  const Target& target_;
  const Background& background_;
  Part part_;
  std::vector<Vec3> offsets_;
  std::vector<double> explained_;
  /// For each mate, all that multiplies the transform.
  std::vector<Phasor> factors_;
};

}  // namespace harker
