#include <gtest/gtest.h>

#include <set>

#include "harker/crystal/known_crystal.h"
#include "harker/crystal/setting.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(SpaceGroup, IsFoundByAnyOfItsNames) {
  for (const char* name : {"P43212", "P 43 21 2", "96", "p43212"}) {
    EXPECT_EQ(group(name).name(), "P 43 21 2");
  }
  EXPECT_EQ(group("R3").name(), "R 3:H");
  EXPECT_EQ(group("I2").bravais_symbol(), "mC");
  for (const char* name : {"P 5", "231", "0", ""}) EXPECT_FALSE(SpaceGroup::named(name)) << name;
}

TEST(SpaceGroup, KnowsAbsencesAndCentricZones) {
  const SpaceGroup p21c = group("P21/c");
  EXPECT_TRUE(p21c.is_absent({0, 3, 0}));
  EXPECT_TRUE(p21c.is_absent({2, 0, 1}));
  EXPECT_FALSE(p21c.is_absent({1, 0, 2}));
  EXPECT_TRUE(group("P41").is_centric({3, 1, 0}));
  EXPECT_FALSE(group("P41").is_centric({3, 0, 1}));
  EXPECT_EQ(group("P41").epsilon({0, 0, 4}), 4);
}

TEST(BasisChange, MovesIndicesAndAxesTogetherAndComesBackExactly) {
  const BasisChange to_primitive = group("R3").to_primitive();
  const ReciprocalBasis basis = Cell{50, 50, 90, 90, 90, 120}.reciprocal_basis();
  const Miller hkl{1, 0, 4};
  const Miller moved = to_primitive.apply(hkl).value_or(Miller{});
  EXPECT_LT((to_primitive.apply(basis) * moved.real() - basis * hkl.real()).length(), 1e-14);
  EXPECT_FALSE(to_primitive.apply(Miller{1, 0, 0}));
  EXPECT_EQ(to_primitive.inverse() * to_primitive, BasisChange());
  EXPECT_EQ(BasisChange(IntMatrix{{{{1, 1, 0}, {-1, 1, 0}, {0, 0, 4}}}}, 2).text(),
            "h/2+k/2,-h/2+k/2,2l");
}

TEST(Lattice, ReductionFindsTheShortestVectors) {
  Random random(2);
  for (int trial = 0; trial < 100; ++trial) {
    const RealBasis basis{
        {random.normal_vector() * 9, random.normal_vector() * 20, random.normal_vector() * 50}};
    const BasisChange change = to_reduced(Cell::of(basis));
    const RealBasis reduced = change.apply(basis);
    EXPECT_NEAR(change.real().determinant(), 1, 1e-9);
    for (int n = 0; n < 343; ++n) {
      const Miller uvw{n / 49 - 3, n / 7 % 7 - 3, n % 7 - 3};
      const int rank = uvw.l != 0 ? 2 : (uvw.k != 0 ? 1 : 0);
      if (uvw.is_origin()) continue;
      EXPECT_GE((reduced.transposed() * uvw.real()).length(),
                reduced.rows[rank].length() * (1 - 1e-8));
    }
  }
}

TEST(Lattice, AllFourteenBravaisLatticesAreRecognised) {
  std::set<std::string> seen;
  for (const char* name : {"P1", "P2", "C2", "P222", "C222", "I222", "F222", "P422", "I422", "P622",
                           "R32", "P432", "I432", "F432"}) {
    const Cell cell = cell_for(group(name), 1e5);
    const Cell reduced = to_reduced(cell, group(name)).apply(cell);
    const Setting setting = symmorphic_setting_of(lattice_symmetry(reduced, 0.1), reduced);
    EXPECT_EQ(setting.group.name(), group(name).name());
    EXPECT_TRUE(is_holohedry(setting));
    EXPECT_NEAR(setting.change.apply(reduced).volume(), 1e5, 1e-3) << name;
    seen.insert(setting.group.bravais_symbol());
  }
  EXPECT_EQ(seen.size(), 14);
}

TEST(Lattice, ACubeHasThirtySubgroupsOfRotations) {
  const Cell cube{20, 20, 20, 90, 90, 90};
  const auto subgroups = lattice_symmetry(cube, 1).subgroups();
  EXPECT_EQ(subgroups.size(), 30);
  for (const LaueGroup& laue : subgroups) {
    EXPECT_EQ(reduced_laue_group(symmorphic_setting_of(laue, cube)), laue);
  }
}

TEST(Lattice, SettingsAreConventional) {
  const auto conventional = [](const char* name, const Cell& cell) {
    const Cell reduced = to_reduced(cell, group(name)).apply(cell);
    return symmorphic_setting_of(lattice_symmetry(reduced, 0.1), reduced).change.apply(reduced);
  };
  EXPECT_LT(conventional("P222", {70, 30, 50, 90, 90, 90}).distance_to({30, 50, 70, 90, 90, 90}),
            1e-9);
  EXPECT_LT(conventional("P2", {50, 20, 30, 90, 80, 90}).distance_to({30, 20, 50, 90, 100, 90}),
            1e-9);
  EXPECT_LT(conventional("C2", {110, 40, 50, 90, 105, 90}).distance_to({110, 40, 50, 90, 105, 90}),
            1e-9);
}

// Each row has the twin mates of hkl under the merohedral laws of one point group.
TEST(Lattice, ReindexingOperatorsAreTheTabulatedTwinLaws) {
  const Miller hkl{1, 6, 7}, two_fold_110{6, 1, -7}, two_fold_001{-1, -6, 7}, both{-6, -1, -7};
  const std::vector<std::pair<const char*, std::vector<Miller>>> table{
      {"P222", {}},
      {"P422", {}},
      {"R32", {}},
      {"P4", {two_fold_110}},
      {"I4", {two_fold_110}},
      {"P6", {two_fold_110}},
      {"R3", {two_fold_110}},
      {"P23", {two_fold_110}},
      {"P321", {two_fold_001}},
      {"P3", {two_fold_110, two_fold_001, both}}};
  for (const auto& [name, mates] : table) {
    const SpaceGroup own = group(name);
    std::multiset<Miller> expected, found;
    for (const Miller& mate : mates) expected.insert(own.to_asu(mate).hkl);
    for (const BasisChange& op : reindexing_operators(cell_for(own, 1e5), own, 0.1)) {
      EXPECT_FALSE(own.laue_group().contains(op));
      found.insert(own.to_asu(op.apply(hkl).value_or(Miller{})).hkl);
    }
    EXPECT_EQ(found, expected) << name;
  }
}

TEST(LaueGroup, PlacesGeneralReflectionsInTheirOrbitAndFlagsSpecialOnes) {
  const SpaceGroup own = group("P622");
  const LaueGroup& laue = own.laue_group();
  for (int n = 0; n < 343; ++n) {
    const Miller hkl{n / 49 - 3, n / 7 % 7 - 3, n % 7 - 3};
    const auto [representative, rotation] = laue.place_in_orbit(hkl);
    ASSERT_EQ(rotation < 0, own.is_centric(hkl) || own.epsilon(hkl) > 1);
    if (rotation < 0) continue;
    const Miller image = laue.rotations()[rotation] * representative;
    EXPECT_EQ(std::max(image, -image), std::max(hkl, -hkl));
  }
}

TEST(KnownCrystal, MatchesItsOwnLatticeInAnySettingAndNoOther) {
  const Cell i2{60, 45, 70, 90, 95, 90};
  const Cell reduced = to_reduced(i2, group("I2")).apply(i2);
  for (const KnownCrystal& known : {KnownCrystal{i2, group("I2")}, KnownCrystal{i2}}) {
    const auto matches = known.matches(reduced);
    ASSERT_FALSE(matches.empty());
    EXPECT_LT(matches[0].apply(reduced).distance_to(i2), 1e-9);
  }
  EXPECT_TRUE((KnownCrystal{i2, group("P2")}.matches(reduced).empty()));
}

}  // namespace
}  // namespace harker::test
