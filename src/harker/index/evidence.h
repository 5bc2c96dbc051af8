#pragma once

#include <cstddef>
#include <vector>

namespace harker {

/// A lattice with less evidence may be just the best of a search's many wrong ones.
inline constexpr double kMinEvidence = 24;

/// The evidence for a lattice, -ln P. `chances` has, for some of `total` spots, the probability p
/// that a random spot lies as near to a lattice point. P is the binomial probability that k spots
/// lie within the k-th smallest p, at the k that makes it least. Moisan and Stival (2004), Int. J.
/// Comput. Vis. 57, 201.
double lattice_evidence(std::vector<double> chances, size_t total);

}  // namespace harker
