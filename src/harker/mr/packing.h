#pragma once

#include "harker/crystal/unit_cell.h"
#include "harker/mr/component.h"

namespace harker {

/// The share of the added parts' residues that run into any other part, or any symmetry mate.
double clashing_share(std::span<const Part> placed, std::span<const Part> added,
                      const UnitCell& crystal);

/// Swaps each part from `first` on for the symmetry mate that touches those before it most, so that
/// an oligomer comes out whole. The very first goes near the middle of the cell.
void gather_parts(std::span<Part> parts, size_t first, const UnitCell& crystal);

}  // namespace harker
