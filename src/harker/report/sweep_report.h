#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "harker/experiment/reflections.h"
#include "harker/index/bravais.h"
#include "harker/integrate/mosaicity_by_frame.h"
#include "harker/report/cluster_report.h"
#include "harker/report/sweep_view.h"
#include "harker/scale/scale.h"
#include "harker/spots/powder_rings.h"

namespace harker {

struct IndexingReport {
  size_t spots = 0, indexed = 0;
  Crystal crystal;
  std::array<double, 3> rmsd{};
  std::string indexer, reason;
  std::vector<BravaisCandidate> bravais;
  size_t ice_spots = 0;
  /// How many spots each of the other lattices indexes.
  std::vector<size_t> others_indexed;
  std::vector<OtherLattice> others;
};

struct RefinementReport {
  size_t indexed = 0, used = 0, outliers = 0;
  std::array<double, 3> rmsd{}, weighted_rmsd{};
  bool scan_varying = false;
};

struct IntegrationReport {
  size_t predicted = 0, integrated = 0, references = 0;
  /// How many reflections have each Failure.
  std::array<size_t, kFailureNames.size()> failures{};
  SpotWidths widths;
  std::vector<PowderRing> rings;
  std::vector<MosaicityPoint> mosaicities;
  bool is_joint = false;
  /// The fraction of each frame that a moving shadow covers; empty if there is none.
  std::vector<double> shadow_fractions;
  /// As in IntegratedFrames.
  std::vector<std::vector<double>> domain_fractions;
};

/// What the steps from spot finding to integration counted and fitted. Each is empty until it ran.
struct SweepStatistics {
  std::optional<size_t> shadowed_pixels, hot_pixels, spots, predictions;
  std::vector<uint32_t> spots_by_frame;
  /// The frames that were searched for spots, if not all were.
  std::vector<FrameRange> wedges;
  std::optional<IndexingReport> indexing;
  std::optional<RefinementReport> refinement;
  std::optional<IntegrationReport> integration;
  /// Empty unless the sweeps were sorted into clusters.
  std::optional<Membership> membership;
  /// Empty if the sweep is used, in any cluster.
  std::string why_left_out;
  /// Only the first sweep has one.
  SweepView view;

  void count_spots(const Sweep& sweep) {
    spots = sweep.spots.size();
    wedges = sweep.wedges;
    count_spots_by_frame(sweep);
  }
  void count_spots_by_frame(const Sweep& sweep) {
    const FrameRange& range = sweep.experiment.scan.frames;
    spots_by_frame.assign(range.count(), 0);
    for (const Spot& spot : sweep.spots) {
      const int number = static_cast<int>(std::floor(spot.z)) + 1;
      if (range.contains(number)) ++spots_by_frame[number - range.first];
    }
  }
};

struct SweepReport : SweepStatistics {
  /// The experiment as the last step left it.
  Experiment experiment;
  FrameScales scales;
};

}  // namespace harker
