#pragma once

#include "harker/index/indexer.h"
#include "harker/stills/crystal_fit.h"

namespace harker {

struct FrameCrystal {
  /// The frame's spots that no earlier crystal explained, to which the fit's matches point.
  std::vector<MappedSpot> spots;
  CrystalFit fit;
  ReciprocalBasis basis;
  Rocking rocking;
  const Indexer* found_by = nullptr;
};

/// Finds and refines the crystals of one cell in a frame's spots. Many threads may share one.
class FrameIndexer {
 public:
  /// The first indexer looks for every crystal, and the others only if it finds none.
  FrameIndexer(const LatticeModel& lattice, std::span<const std::unique_ptr<Indexer>> indexers)
      : modes_(lattice), indexers_(indexers) {}

  /// The frame's crystals, with the strongest first.
  std::vector<FrameCrystal> index(std::vector<MappedSpot> spots, const Vec3& s0,
                                  size_t max_crystals) const;

 private:
  std::optional<FrameCrystal> best_crystal(const Indexer& indexer,
                                           const std::vector<MappedSpot>& spots,
                                           const Vec3& s0) const;

  StrainModes modes_;
  std::span<const std::unique_ptr<Indexer>> indexers_;
};

/// The spots as reciprocal vectors.
std::vector<Vec3> reciprocal_points(std::span<const MappedSpot> spots);

}  // namespace harker
