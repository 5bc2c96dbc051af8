#pragma once

#include <array>
#include <vector>

#include "harker/experiment/reflections.h"

namespace harker {

struct RefineOptions {
  /// Whether the crystal's orientation and cell may change along the scan.
  bool scan_varying = true;
  /// The least distance between the knots of that change, in degrees.
  double knot_spacing = 10;
  /// An even sample of the indexed spots is refined against; more add little but time.
  size_t most_spots = 12000;
  /// Whether only the crystal moves.
  bool holds_instrument = false;
};

struct RefineResult {
  Experiment experiment;
  /// Of the spots used: in pixels along fast and slow, and in frames.
  std::array<double, 3> rmsd{};
  /// Places in the list of spots.
  std::vector<size_t> used, outliers;
  bool converged = false;

  void mark(std::vector<Spot>& spots) const;
};

/// Refines the beam, detector, axis and crystal against the indexed spots, with the cell held to
/// the symmetry of the crystal's group. NoResult if too few spots agree with the model.
RefineResult refine(const Experiment& experiment, const std::vector<Spot>& spots,
                    const RefineOptions& options = {});

}  // namespace harker
