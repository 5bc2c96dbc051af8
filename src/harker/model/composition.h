#pragma once

#include "harker/core/statistics.h"
#include "harker/model/model.h"

namespace harker {

/// A model's atoms other than hydrogen, by the classes of a "Table 1".
struct Composition {
  struct Class {
    size_t atoms = 0;
    double mean_b = kNotMeasured;
  };

  static Composition of(const Model& model);

  /// Ions count as ligands.
  Class all, protein, nucleic_acid, ligand, water;
};

}  // namespace harker
