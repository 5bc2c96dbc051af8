// The best lattice for a sweep's spots, under one geometry.
#pragma once

#include "harker/index/index.h"
#include "harker/index/indexer.h"

namespace harker {

/// Lattice scores: one that ends the search for more bases, and one that no other will beat.
inline constexpr double kConvincing = 0.6, kFlawless = 0.85;

struct SearchSpots {
  /// From all resolutions, without their pixels, and without the weakest, among which is noise.
  std::vector<Spot> spots;
  /// If spots crowd on the rings of ice, all those there are left out.
  size_t on_ice = 0;
};
SearchSpots search_spots(const Sweep& sweep);

std::vector<Vec3> points_of(const Experiment& experiment, const std::vector<Spot>& spots);
/// From the inside outwards.
std::vector<Spot> by_resolution(const Experiment& experiment, const std::vector<Spot>& spots);

struct Solution {
  /// Refined, and with a crystal unless the score is 0.
  Experiment experiment;
  /// See lattice_score and evidence_for.
  double score = 0, evidence = 0;
  bool is_known_cell = false;
  std::string indexer;

  /// Whether this beats another by enough to replace it; between equals the earlier one stays.
  bool is_better_than(const Solution& other) const;
};

class LatticeFinder {
 public:
  LatticeFinder(Experiment start, const std::vector<Spot>& spots, const IndexOptions& options);

  /// Unless it is thorough, it trusts its estimate of the longest edge.
  Solution best(const IndexerChoice& choice, bool is_thorough = true);
  /// Refines the geometry from the inner spots outwards, so that a rough header misleads no index.
  /// The score is 0 if no believable lattice comes of it.
  Solution develop(const RealBasis& basis);

  LatticeSearch search() const;
  const Scan& scan() const { return start_.scan; }
  /// Sorted by length.
  const std::vector<Vec3>& points() const { return points_; }
  const std::vector<Spot>& spots() const { return spots_; }

 private:
  bool is_known(const RealBasis& basis) const {
    return !options_.known.matches(Cell::of(basis)).empty();
  }
  void try_indexer(const Indexer& indexer, const LatticeSearch& search);
  Solution grow(const RealBasis& basis);

  Experiment start_;
  const IndexOptions& options_;
  std::vector<Spot> spots_;
  std::vector<Vec3> points_;
  Solution best_;
};

}  // namespace harker
