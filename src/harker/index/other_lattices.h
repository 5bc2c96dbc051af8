// Multi-lattice indexing of the spots that a sweep's first lattice leaves, after Gildea et al.
// (2014), Acta Cryst. D70, 2652.
#pragma once

#include "harker/index/index.h"

namespace harker {

/// Gives the experiment its other lattices, and makes the strongest of all its crystal, which is in
/// a reduced basis before and after. Returns whether there are any.
bool find_other_lattices(Sweep& sweep, const IndexOptions& options, bool skips_ice);

/// Refines each other lattice on its own spots, with the instrument held, and sets its strength.
void refit_other_lattices(Sweep& sweep, bool scan_varying);

/// The number of spots that each other lattice indexes.
std::vector<size_t> count_other_lattices(const Sweep& sweep);

}  // namespace harker
