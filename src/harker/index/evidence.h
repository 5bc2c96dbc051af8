#pragma once

#include <cstddef>
#include <vector>

namespace harker {

/// A lattice with less evidence may be the best of a search's many wrong ones.
inline constexpr double kLeastEvidence = 24;

/// Takes, for some of `total` spots, the chance that a stray one lies as near to the lattice.
/// Returns minus the logarithm of the chance that so many lie so near, at the most telling
/// nearness (Moisan and Stival 2004, Int. J. Comput. Vis. 57, 201). The nearest few do not count,
/// since a fit can bring any few onto a lattice.
double lattice_evidence(std::vector<double> chances, size_t total);

}  // namespace harker
