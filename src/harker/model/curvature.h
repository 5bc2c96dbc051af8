// The diagonal of the likelihood's Fisher information, which turns gradients into steps (Steiner,
// Lebedev and Murshudov 2003, Acta Cryst. D59, 2114).
#pragma once

#include "harker/model/bricks.h"
#include "harker/model/observed.h"

namespace harker {

/// The expected second derivatives of -LLG by one coordinate of an atom, by its B, and by the
/// logarithm of its occupancy.
struct Curvature {
  double position = 0, b_iso = 0, log_occupancy = 0;
  /// The mixed derivative by the last two.
  double b_and_occupancy = 0;
};

/// information(row) is half the expected second derivative of -LLG by the amplitude of the atoms'
/// structure factor.
std::vector<Curvature> atom_curvatures(std::span<const Atom> atoms, const Observed& observed,
                                       Probe probe,
                                       const std::function<double(size_t)>& information);

}  // namespace harker
