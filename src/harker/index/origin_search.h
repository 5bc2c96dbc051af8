// Where the beam centre may lie, given a lattice.
#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// In pixels: how far a beam centre is searched for.
double beam_search_radius(const Experiment& experiment);

/// The shifts of the beam centre that put the most inner spots on the lattice, the best first
/// (after Sauter, Grosse-Kunstleve and Adams 2004, J. Appl. Cryst. 37, 399). Those that do much
/// worse than the best are left out. The spots are sorted by resolution.
std::vector<Pixels> likely_beam_shifts(const Experiment& experiment, const RealBasis& basis,
                                       std::span<const Spot> spots);

struct Origin {
  /// Refined.
  Experiment experiment;
  /// See evidence_for.
  double evidence = 0;
  /// The significance, in standard deviations, with which the spots' normalised intensities are
  /// those of their Friedel mates. A wrong origin pairs unrelated spots.
  double symmetry = 0;
};

/// The experiment as it is, and then with the beam on each lattice point that stays near it
/// throughout the scan. The crystal is in a reduced basis, and the spots are sorted by resolution.
std::vector<Origin> other_origins(const Experiment& experiment, const std::vector<Spot>& spots);

}  // namespace harker
