#include "harker/molecule/place_hydrogens.h"

#include <gtest/gtest.h>

namespace harker::test {
namespace {

// The AFIX codes of carbons at these positions, in an empty map.
std::vector<int> afix_codes(const std::vector<Vec3>& carbons, bool is_last_partial = false) {
  Molecule molecule{UnitCell(Cell{20, 20, 20, 90, 90, 90})};
  for (const Vec3& position : carbons) {
    molecule.sites.push_back({{.position = position, .element = kCarbon}});
  }
  molecule.sites.back().is_partial = is_last_partial;
  const Grid3 map(GridLayout::with_spacing(molecule.crystal.axes(), 1));
  place_hydrogens(molecule, map, 1, Probe::x_ray);
  std::vector<int> codes(carbons.size());
  std::ranges::transform(molecule.sites, codes.begin(), &Molecule::Site::afix);
  return codes;
}

TEST(PlaceHydrogens, GivesOnlyAfixCodesThatShelxsOwnBondsAllow) {
  const Vec3 first{3.74, 5.87, 5}, middle{5, 5, 5}, last{6.26, 5.87, 5}, above{5, 4.2, 6.3};
  EXPECT_EQ(afix_codes({first, middle, last}), (std::vector{137, 23, 137}));
  // SHELXL takes an atom of a minor conformation for a third neighbour.
  EXPECT_EQ(afix_codes({first, middle, last, above}, true), (std::vector{137, 3, 137, 0}));
  // A stretched bond.
  EXPECT_EQ(afix_codes({first, middle, {6.48, 6.03, 5}}), (std::vector{137, 3, 3}));
  // Propene's last group has a plane to lie in, and ethene's have none.
  EXPECT_EQ(afix_codes({first, middle, {6.15, 5.66, 5}}), (std::vector{137, 43, 93}));
  EXPECT_EQ(afix_codes({middle, {6.15, 5.66, 5}}), (std::vector{3, 3}));
}

}  // namespace
}  // namespace harker::test
