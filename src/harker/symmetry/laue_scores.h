// Which of a lattice's rotations the intensities have, after Evans 2011, Acta Cryst. D67, 282.
#pragma once

#include <span>
#include <vector>

#include "harker/crystal/laue_group.h"
#include "harker/symmetry/normalised.h"

namespace harker {

/// A rotation, standing for its inverse too.
struct ElementScore {
  IntMatrix rotation;
  size_t pairs = 0;
  /// Between the intensities that it relates.
  double correlation = 0;
  /// The logarithm of the odds that it is a symmetry; 0 if it was not measured.
  double log_odds = 0;
};

/// Scores every rotation of the lattice but the identity.
std::vector<ElementScore> score_elements(const LaueGroup& lattice,
                                         std::span<const Normalised> intensities);

/// The log-likelihood of a subgroup of the lattice, against the triclinic one.
double score_laue_group(const LaueGroup& laue, std::span<const ElementScore> elements);

/// Tames the few very strong intensities, which would otherwise decide every correlation.
inline double compressed(const Normalised& n) { return std::asinh(n.value); }

}  // namespace harker
