// Scores the symmetry elements of a lattice against the intensities, after Evans (2011), Acta
// Cryst. D67, 282.
#pragma once

#include <span>
#include <vector>

#include "harker/crystal/laue_group.h"
#include "harker/symmetry/normalised.h"

namespace harker {

/// The score of one rotation, which stands for its inverse too.
struct ElementScore {
  IntMatrix rotation;
  size_t pairs = 0;
  /// The correlation between the pairs of intensities that the rotation relates.
  double correlation = 0;
  /// ln(P(symmetry) / P(no symmetry)); 0 if too few pairs were measured.
  double log_odds = 0;
};

/// Scores every rotation of the lattice but the identity.
std::vector<ElementScore> score_elements(const LaueGroup& lattice,
                                         std::span<const ESquared> intensities);

/// The log-likelihood gain of a subgroup of the lattice over -1: the sum of its elements' log odds.
double score_laue_group(const LaueGroup& laue, std::span<const ElementScore> elements);

}  // namespace harker
