#pragma once

#include "harker/crystal/unit_cell.h"
#include "harker/model/model.h"

namespace harker {

/// Where the model touches one of its symmetry mates, waters and hydrogens aside.
struct CrystalContact {
  std::string operation;
  /// Of atoms within 4 A.
  size_t pairs = 0;
  double closest = HUGE_VAL;
  /// The model's own.
  std::vector<std::string> residues;
};

/// Two atoms nearer than any hydrogen bond, which cannot both be there.
struct Clash {
  std::string atom, mate, operation;
  double distance = 0;
};

struct Packing {
  /// The largest first.
  std::vector<CrystalContact> contacts;
  /// The worst first, each once.
  std::vector<Clash> clashes;
};

Packing packing_of(const Model& whole, const UnitCell& crystal);

}  // namespace harker
