#pragma once

#include "harker/model/model.h"

namespace harker {

/// A compact chain of helices and strands with about so many atoms, about the origin. It has the
/// bonds and angles of a protein, and no protein's fold. A ligand, LIG, lies on its surface.
Model invented_protein(int atoms, double b, uint64_t seed);

/// The same molecule as another crystal might have it: bent smoothly by this r.m.s. distance.
Model bent(Model model, double distance, uint64_t seed);

}  // namespace harker
