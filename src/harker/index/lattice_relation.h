// How two lattices of one cell lie to each other: as domains, as a twin, or at random.
#pragma once

#include <optional>
#include <string>

#include "harker/experiment/experiment.h"

namespace harker {

/// The smallest angle by which one lattice can be rotated onto the other, in radians. Empty if
/// their cells differ.
std::optional<double> misorientation(const Crystal& first, const Crystal& second);

/// Whether one of the other lattices (from 1) is close enough to an earlier one to be its domain.
bool is_near_earlier_lattice(const Experiment& experiment, int lattice);
/// Whether a crystal coincides with a domain of one of the experiment's lattices.
bool is_known_domain(const Experiment& experiment, const Crystal& crystal);

/// A rotation by 180 degrees about a row of the direct or the reciprocal lattice.
struct TwinLaw {
  Miller axis;
  bool is_reciprocal = false;
  /// Takes a reflection of the second lattice, as the law indexes it, to the first one's indices.
  Matrix<Indices, Indices> matrix;

  /// Such as "180 degrees about the direct axis [1 0 0]".
  std::string text() const;
};

/// The law that relates two lattices, in the first one's basis, if there is a simple one.
std::optional<TwinLaw> find_twin_law(const Crystal& first, const Crystal& second);

}  // namespace harker
