// Finds the best lattice for a sweep's spots, from one starting geometry.
#pragma once

#include "harker/index/index.h"
#include "harker/index/indexer.h"

namespace harker {

/// With a lattice_score of kConvincing no further indexer is tried, and with kFlawless no further
/// basis, since none could do clearly better.
inline constexpr double kConvincing = 0.6, kFlawless = 0.85;

struct SearchSpots {
  /// Spots from all resolutions, without their pixels. The weakest, which include noise, are gone.
  std::vector<Spot> spots;
  /// The number that were left out because spots crowd on the ice rings.
  size_t on_ice = 0;
};
SearchSpots search_spots(const Sweep& sweep);

std::vector<Vec3> reciprocal_points(const Experiment& experiment, const std::vector<Spot>& spots);
/// Sorts the spots from low resolution to high.
std::vector<Spot> by_resolution(const Experiment& experiment, const std::vector<Spot>& spots);

struct IndexingSolution {
  /// The refined experiment, which has a crystal unless the score is 0.
  Experiment experiment;
  /// The results of lattice_score and evidence_for.
  double score = 0, evidence = 0;
  bool is_known_cell = false;
  std::string indexer;

  /// Whether this beats another by enough to replace it; between equals the earlier one stays.
  bool is_better_than(const IndexingSolution& other) const;
};

class LatticeFinder {
 public:
  LatticeFinder(Experiment start, const std::vector<Spot>& spots, const IndexOptions& options);

  /// Tries the indexers in turn. A thorough search also tries other values of the longest edge.
  IndexingSolution best(const IndexerChoice& choice, bool is_thorough = true);
  /// Indexes and refines from low resolution outwards, so that a rough header misindexes no spot.
  /// The score is 0 if no believable lattice comes of it.
  IndexingSolution refine_solution(const RealBasis& basis);

  LatticeSearch search() const;
  /// The points, and so the spots, are sorted by resolution.
  const std::vector<Vec3>& points() const { return points_; }
  const std::vector<Spot>& spots() const { return spots_; }

 private:
  bool is_known(const RealBasis& basis) const {
    return !options_.known.matches(Cell::of(basis)).empty();
  }
  void try_indexer(const Indexer& indexer, const LatticeSearch& search);
  IndexingSolution grow(const RealBasis& basis);

  Experiment start_;
  const IndexOptions& options_;
  std::vector<Spot> spots_;
  std::vector<Vec3> points_;
  IndexingSolution best_;
};

}  // namespace harker
