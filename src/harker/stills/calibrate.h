// Finds the cell and refines the geometry on a sample of the hits, so that every frame can then be
// processed on its own.
#pragma once

#include "harker/core/progress.h"
#include "harker/experiment/still_source.h"
#include "harker/index/indexer.h"
#include "harker/stills/joint_fit.h"
#include "harker/stills/spot_size.h"
#include "harker/stills/still_options.h"

namespace harker {

struct Calibration {
  /// The refined detector, with its gain.
  Detector detector;
  PixelMask mask;
  /// Empty if no cell was given and the hits gave none.
  std::optional<LatticeModel> lattice;
  SpotSize spot_size;
  /// The numbers of frames read, of hits among them and of hits indexed; and the spots' r.m.s.d. in
  /// pixels before and after the detector was refined.
  uint64_t frames = 0, hits = 0, indexed = 0;
  double initial_rmsd = 0, rmsd = 0;
  /// What was found out or changed, in sentences.
  std::vector<std::string> notes;
};

/// Calibrates from spots alone, and so gives no mask. An earlier set's lattice stands in for the
/// known cell.
Calibration calibrate_on(std::span<const SampleFrame> hits, const Experiment& experiment,
                         const StillOptions& options,
                         const std::optional<LatticeModel>& earlier = std::nullopt);

/// How many hits are enough.
size_t hits_for_calibration(const Detector& detector);

/// Surveys the detector, and reads frames from all over the set until it has enough hits.
Calibration calibrate(const StillSet& set, const StillOptions& options,
                      const std::optional<LatticeModel>& earlier, const Progress& progress = {});

/// The indexers for frames whose cell is known by now.
IndexerChoice still_indexers(const StillOptions& options);

}  // namespace harker
