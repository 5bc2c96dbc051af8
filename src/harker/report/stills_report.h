#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harker/core/cell.h"
#include "harker/stills/rocking.h"

namespace harker {

/// One crystal of a still, or of a list of vectors.
struct LatticeReport {
  RealBasis basis;
  size_t indexed = 0;
  std::string indexer;
  std::optional<int> frame;
};

struct StillMergingReport {
  size_t observations = 0, rejected = 0, reindexed = 0;
  std::vector<std::string> other_indexings;
  Rocking rocking;
  std::array<double, 6> cell_spread{};
};

struct StillsReport {
  size_t frames = 0, hits = 0, indexed = 0, crystals = 0, unreadable = 0, resumed = 0;
  int ranks = 1;
  /// How many frames each indexer indexed.
  std::map<std::string, size_t> indexers;
  std::vector<std::string> faults;
  std::optional<StillMergingReport> merging;
  /// The counts in one run of consecutive frames, for the plot of the hit rate.
  struct Stretch {
    size_t frames = 0, hits = 0, indexed = 0, spots = 0;
  };
  std::vector<Stretch> stretches;
  /// The cells of an even sample of the crystals, for the plot of their spread.
  std::vector<Cell> cells;
};

}  // namespace harker
