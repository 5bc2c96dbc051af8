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
  /// ISYM as in an MTZ file: odd for I(+), even for I(-).
  int isym = 1;
};

/// A symmetry operation or rigid-body motion: x' = R x + t.
struct Operation {
  Mat3 rotation;
  Vec3 translation;

  /// Reads a triplet such as "-x, y+1/2, -z".
  static std::optional<Operation> parse(const std::string& text);
  std::string text() const;
  Vec3 operator*(const Vec3& v) const { return rotation * v + translation; }
  /// The operation that applies `first`, and then this one.
  Operation operator*(const Operation& first) const {
    return {rotation * first.rotation, *this * first.translation};
  }
  Operation inverse() const { return {rotation.inverse(), -(rotation.inverse() * translation)}; }
  /// Whether this is the identity, to the few digits that files give.
  bool is_identity() const {
    const Mat3 change = rotation - Mat3::identity();
    return change.dot(change) < 1e-5 && translation.length() < 1e-2;
  }
};

/// A space group in one of its tabulated settings. Cheap to copy.
class SpaceGroup {
 public:
  /// The default group is P 1.
  SpaceGroup();
  /// Reads "P43212", "P 43 21 2", "P4(3)2(1)2" or "96". R groups are on hexagonal axes unless ":R"
  /// follows.
  static std::optional<SpaceGroup> named(const std::string& name);
  /// Reads a name from a file, where the cell tells which axes an R group is on.
  static std::optional<SpaceGroup> named(const std::string& name, const Cell& cell);
  static std::optional<SpaceGroup> from_hall_symbol(const std::string& symbol);
  /// The group of a Hall symbol in a tabulated setting, with the change of basis to that. The
  /// change is the identity unless the symbol ends in one of its own, as "I 2 2 3 (y+z,x+z,x+y)"
  /// does.
  static std::optional<std::pair<SpaceGroup, BasisChange>> tabulated_setting(
      const std::string& hall);
  /// The group of these fractional operations; empty unless its setting is tabulated.
  static std::optional<SpaceGroup> from_operations(const std::vector<Operation>& operations);
  /// The 230 groups in their reference settings, by number.
  static const std::vector<SpaceGroup>& all();

  /// The settings of International Tables B, such as P 1 21/n 1 and I 1 2 1, without those that
  /// only move the origin.
  static const std::vector<SpaceGroup>& all_settings();

  bool operator==(const SpaceGroup& other) const { return name() == other.name(); }
  int number() const;
  /// The extended Hermann-Mauguin symbol, such as "P 1 21 1".
  const std::string& name() const;
  const std::string& hall_symbol() const;
  /// The Laue class, such as "4/mmm".
  const std::string& laue_class() const;
  /// The Bravais lattice, such as "tP".
  const std::string& bravais_symbol() const;
  /// The centring letter: P, A, B, C, I, F or R.
  char centring() const;
  /// Whether the group has only proper operations, as that of a chiral molecule's crystal must.
  bool is_sohncke() const;
  bool is_centrosymmetric() const;
  bool is_symmorphic() const;
  const LaueGroup& laue_group() const;
  /// All operations on fractional coordinates, the centred copies last.
  std::vector<Operation> operations() const;
  /// The change of basis to the reference setting, which is the one that the number alone means.
  BasisChange to_reference() const;
  /// This group, then those on the same axes that differ from it only in screw axes or hand.
  std::vector<SpaceGroup> screw_variants() const;
  /// The other group of an enantiomorphic pair, or else this group.
  SpaceGroup enantiomorph() const;
  /// The change of basis to a primitive cell of the same lattice.
  const BasisChange& to_primitive() const;

  bool is_absent_by_centring(const Miller& hkl) const;
  /// Whether centring, a screw axis or a glide plane makes the reflection systematically absent.
  bool is_absent(const Miller& hkl) const;
  bool is_centric(const Miller& hkl) const;
  /// The number of the point group's operations that leave hkl in place; centring does not count.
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
