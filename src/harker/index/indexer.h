#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harker/core/cell.h"

namespace harker {

class Accelerator;

struct LatticeSearch {
  /// The longest edge to look for, in angstroms.
  double max_cell = 100;
  /// The reduced cell, if the user knows it.
  std::optional<Cell> known_cell;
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

/// What the factory goes by.
struct IndexerNeeds {
  double rotation_degrees = 0;
  /// The user's choice; one of indexer_names(), or "auto".
  std::string name = "auto";
  Accelerator* accelerator = nullptr;
};

struct IndexerChoice {
  /// To be tried in this order. Never empty.
  std::vector<std::unique_ptr<Indexer>> indexers;
  /// Why the first one is first.
  std::string reason;
};

std::vector<std::string> indexer_names();
/// An InputError if the name is unknown.
IndexerChoice choose_indexers(const IndexerNeeds& needs);

}  // namespace harker
