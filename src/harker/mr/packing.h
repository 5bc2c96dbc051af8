#pragma once

#include "harker/crystal/unit_cell.h"
#include "harker/mr/component.h"

namespace harker {

/// The packing test: the fraction of the added copies' trace atoms that clash with another copy or
/// with any symmetry mate.
double clash_fraction(std::span<const ModelCopy> placed, std::span<const ModelCopy> added,
                      const UnitCell& crystal);

/// Replaces each copy from `first` on by the symmetry mate that has most contacts with the copies
/// before it, so that an oligomer comes out whole. Copy 0 goes near the middle of the cell.
void gather_oligomer(std::span<ModelCopy> copies, size_t first, const UnitCell& crystal);

}  // namespace harker
