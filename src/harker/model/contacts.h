#pragma once

#include "harker/crystal/unit_cell.h"
#include "harker/model/model.h"

namespace harker {

/// A crystal contact between the model and one symmetry mate, leaving out waters and hydrogens.
struct CrystalContact {
  std::string operation;
  /// The number of atom pairs within 4 A.
  size_t pairs = 0;
  double closest = HUGE_VAL;
  /// The labels of the model's own residues in the contact.
  std::vector<std::string> residues;
};

/// Two atoms of different chains or symmetry mates that are closer than any hydrogen bond, and both
/// present.
struct Clash {
  std::string atom, mate, operation;
  double distance = 0;
};

struct Packing {
  /// The contacts with the most atom pairs come first.
  std::vector<CrystalContact> contacts;
  /// The shortest clashes come first, and each is listed once.
  std::vector<Clash> clashes;
};

Packing packing_of(const Model& whole, const UnitCell& crystal);

}  // namespace harker
