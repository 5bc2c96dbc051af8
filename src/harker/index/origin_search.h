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

/// The significance, in standard deviations, with which the spots' normalised intensities are those
/// of their Friedel mates. A wrong origin pairs unrelated spots.
double friedel_agreement(const Experiment& experiment, const std::vector<Spot>& spots);

}  // namespace harker
