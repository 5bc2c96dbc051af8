#pragma once

#include <span>
#include <vector>

#include "harker/core/cell.h"

namespace harker {

/// Cells of one crystal form differ by less than this (Cell::distance_to).
inline constexpr double kSameCell = 0.05;

struct CellGroup {
  /// The members' median, on common axes.
  Cell cell;
  /// The members' indices, in ascending order.
  std::vector<size_t> members;
};

/// Groups reduced cells by their lattice, in time that grows as cells times groups. The largest
/// group comes first.
std::vector<CellGroup> group_by_cell(std::span<const Cell> reduced);

}  // namespace harker
