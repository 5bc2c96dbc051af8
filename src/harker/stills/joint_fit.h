// Joint refinement of the detector and the mean crystal against many stills (Brewster et al. 2018,
// Acta Cryst. D74, 877).
#pragma once

#include "harker/experiment/beam.h"
#include "harker/stills/crystal_fit.h"

namespace harker {

struct SampleCrystal {
  const SampleFrame* frame = nullptr;
  ReciprocalBasis basis;
  /// The spots that it explained when it was found.
  size_t indexed = 0;
};

struct JointFit {
  Detector detector;
  LatticeModel lattice;
  /// The r.m.s.d. of the indexed spots in pixels, before and after.
  double initial_rmsd = 0, rmsd = 0;
};

/// Refines the detector as one body, then each of several panels in its plane; and the mean cell,
/// the cells' spread and the rocking. The crystals are eliminated from each step. With electrons
/// the distance and the tilt cannot be told from the cell, and stay.
JointFit fit_jointly(JointFit start, std::vector<SampleCrystal> crystals, Probe probe,
                     bool moves_detector);

}  // namespace harker
