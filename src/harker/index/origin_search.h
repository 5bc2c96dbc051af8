// Searches for the beam centre, given a lattice.
#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// The distance from the header's beam centre, in pixels, out to which the search goes.
double beam_search_radius(const Experiment& experiment);

/// The shifts of the beam centre that put the most inner spots on the lattice, the best first
/// (after Sauter, Grosse-Kunstleve and Adams 2004, J. Appl. Cryst. 37, 399). Those that do much
/// worse than the best are left out. The spots are sorted by resolution.
std::vector<Pixels> likely_beam_shifts(const Experiment& experiment, const RealBasis& basis,
                                       std::span<const Spot> spots);

struct Origin {
  /// The experiment as refined with this origin.
  Experiment experiment;
  /// The result of evidence_for, plus 1.
  double evidence = 0;
  /// The correlation between the intensities of Friedel mates, in standard deviations. A wrong
  /// origin pairs unrelated spots.
  double friedel_z = 0;
};

/// The experiment as it is, and then with the beam on each lattice point that stays near it
/// throughout the scan; empty if there is none. The crystal is in a reduced basis, and the spots
/// are sorted by resolution.
std::vector<Origin> other_origins(const Experiment& experiment, const std::vector<Spot>& spots);

}  // namespace harker
