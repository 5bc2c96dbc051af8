#pragma once

#include <array>
#include <vector>

#include "harker/experiment/reflections.h"

namespace harker {

struct RefineOptions {
  /// Whether the crystal's orientation and cell may change along the scan.
  bool scan_varying = true;
  /// The spacing to aim at for the knots of that change, in degrees. With few spots it is wider.
  double knot_spacing = 10;
  /// The size of the even sample of indexed spots that is used; more add little but time.
  size_t max_spots = 12000;
  /// Whether the beam, the rotation axis and the detector stay fixed.
  bool holds_instrument = false;
};

struct RefineResult {
  Experiment experiment;
  /// The unweighted r.m.s.d. of the spots used: in pixels along fast and slow, and in frames.
  std::array<double, 3> rmsd{};
  /// The same with each residual weighted as in the fit, so that weak spots count for little.
  std::array<double, 3> weighted_rmsd{};
  /// Indices into the list of spots.
  std::vector<size_t> used, outliers;
  bool converged = false;

  /// Sets `used_in_refinement` and `is_outlier` on the spots that were given to refine().
  void mark(std::vector<Spot>& spots) const;
};

/// Refines the beam, detector, rotation axis and crystal against the centroids of the indexed spots
/// (Waterman et al. 2016, Acta Cryst. D72, 558), with the cell constrained by the crystal's Laue
/// group. A scan-varying model has a step at each of the experiment's slips, and gains the
/// crystal's position and the modules' shifts if the spots call for them. NoResult if too few spots
/// agree with the model.
RefineResult refine(const Experiment& experiment, const std::vector<Spot>& spots,
                    const RefineOptions& options = {});

}  // namespace harker
