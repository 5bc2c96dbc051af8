#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harker/core/cell.h"

namespace harker {

class Accelerator;

inline constexpr const char* kKnownCellIndexer = "known-cell";
/// Fewer spots cannot show a still's lattice.
inline constexpr size_t kMinStillSpots = 8;

struct LatticeSearch {
  /// The longest edge to look for, in angstroms.
  double max_cell = 100;
  /// The reduced cell, if the user knows it.
  std::optional<Cell> known_cell;

  /// The search for a known reduced cell, with room for an edge that is longer than expected.
  static LatticeSearch for_cell(const Cell& reduced) { return {1.3 * reduced.c, reduced}; }
};

/// Finds lattices in reciprocal vectors.
class Indexer {
 public:
  virtual ~Indexer() = default;
  virtual std::string name() const = 0;
  /// Reduced, right-handed bases, the likeliest first. The points are sorted by length.
  virtual std::vector<RealBasis> propose(std::span<const Vec3> points,
                                         const LatticeSearch& search) const = 0;
};

/// What choose_indexers goes by.
struct IndexerNeeds {
  /// The sweep's total rotation, or 0 for stills.
  double rotation_degrees = 0;
  /// The user's choice: one of indexer_names(), or "auto".
  std::string name = "auto";
  Accelerator* accelerator = nullptr;
  bool knows_cell = false;
};

struct IndexerChoice {
  /// The indexers in the order in which to try them; never empty.
  std::vector<std::unique_ptr<Indexer>> indexers;
  /// Why the first one is first.
  std::string reason;
};

std::vector<std::string> indexer_names();
/// Throws InputError if the name is unknown, or its indexer needs a cell that is not known.
IndexerChoice choose_indexers(const IndexerNeeds& needs);

}  // namespace harker
