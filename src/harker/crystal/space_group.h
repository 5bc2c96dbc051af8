#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harker/crystal/laue_group.h"
#include "harker/crystal/miller.h"

namespace harker {

/// A reflection's place in the CCP4 asymmetric unit.
struct AsuIndex {
  Miller hkl;
  /// MTZ's ISYM: odd for I(+), even for I(-).
  int isym = 1;
};

/// A turn and then a shift.
struct Operation {
  Mat3 turn;
  Vec3 shift;

  /// From a text such as "-x, y+1/2, -z".
  static std::optional<Operation> parse(const std::string& text);
  std::string text() const;
  Vec3 operator*(const Vec3& v) const { return turn * v + shift; }
  /// First the one on the right.
  Operation operator*(const Operation& first) const {
    return {turn * first.turn, *this * first.shift};
  }
  Operation inverse() const { return {turn.inverse(), -(turn.inverse() * shift)}; }
  /// To the few digits that files give.
  bool is_identity() const {
    const Mat3 change = turn - Mat3::identity();
    return change.dot(change) < 1e-5 && shift.length() < 1e-2;
  }
};

/// A space group in one of its tabulated settings. Cheap to copy.
class SpaceGroup {
 public:
  /// P 1.
  SpaceGroup();
  /// From "P43212", "P 43 21 2" or "96". R groups are on hexagonal axes unless ":R" follows.
  static std::optional<SpaceGroup> named(const std::string& name);
  /// As files name it: the cell tells which axes an R group is on.
  static std::optional<SpaceGroup> named(const std::string& name, const Cell& cell);
  static std::optional<SpaceGroup> from_hall_symbol(const std::string& symbol);
  /// From operations on fractional coordinates; empty unless they are a tabulated setting's.
  static std::optional<SpaceGroup> from_operations(const std::vector<Operation>& operations);
  /// The 230 groups in their reference settings, by number.
  static const std::vector<SpaceGroup>& all();

  bool operator==(const SpaceGroup& other) const { return name() == other.name(); }
  int number() const;
  /// The extended Hermann-Mauguin symbol, such as "P 1 21 1".
  const std::string& name() const;
  const std::string& hall_symbol() const;
  /// Such as "4/mmm".
  const std::string& laue_class() const;
  /// The Bravais lattice, such as "tP".
  const std::string& bravais_symbol() const;
  /// P, A, B, C, I, F or R.
  char centring() const;
  /// Whether it has only proper operations, as a crystal of one hand must.
  bool is_sohncke() const;
  bool is_centrosymmetric() const;
  /// Whether it can be written with neither screw axes nor glides.
  bool is_symmorphic() const;
  const LaueGroup& laue_group() const;
  /// On fractional coordinates, the centring included.
  std::vector<Operation> operations() const;
  /// This group, then those on the same axes that differ from it only in screw axes or hand.
  std::vector<SpaceGroup> screw_variants() const;
  /// The other of an enantiomorphic pair, or else this group.
  SpaceGroup other_hand() const;
  /// To a primitive cell of the same lattice.
  const BasisChange& to_primitive() const;

  bool is_absent_by_centring(const Miller& hkl) const;
  /// By centring, screw axes or glides.
  bool is_absent(const Miller& hkl) const;
  bool is_centric(const Miller& hkl) const;
  /// The number of the point group's operations that leave the reflection in place.
  int epsilon(const Miller& hkl) const;
  AsuIndex to_asu(const Miller& hkl) const;
  /// The asymmetric unit's reflections in a range of 1/d^2, in order and without absences.
  std::vector<Miller> unique_reflections(const Cell& cell, double s2_min, double s2_max) const;

 private:
  struct Tables;
  explicit SpaceGroup(std::shared_ptr<const Tables> tables) : tables_(std::move(tables)) {}

  std::shared_ptr<const Tables> tables_;
};

}  // namespace harker
