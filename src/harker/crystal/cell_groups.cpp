#include "harker/crystal/cell_groups.h"

#include <algorithm>

#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"

namespace harker {
namespace {

// Each group is centred on the best of so many cells, as judged on an equally small sample.
constexpr size_t kTrialCentres = 24;

std::optional<Cell> on_axes_of(const Cell& cell, const Cell& centre) {
  if (std::abs(cell.volume() / centre.volume() - 1) > 4 * kSameCell) return std::nullopt;
  const auto changes = matching_bases(cell, centre, SpaceGroup(), kSameCell);
  return changes.empty() ? std::nullopt : std::optional(changes.front().apply(cell));
}

Cell densest_centre(std::span<const Cell> reduced, std::span<const size_t> left) {
  const std::vector<size_t> sample = spread_indices(left.size(), kTrialCentres);
  std::vector<Cell> best;
  for (const size_t centre : sample) {
    std::vector<Cell> near;
    for (const size_t i : sample) {
      if (const auto cell = on_axes_of(reduced[left[i]], reduced[left[centre]])) {
        near.push_back(*cell);
      }
    }
    if (near.size() > best.size()) best = std::move(near);
    if (2 * best.size() > sample.size()) break;
  }
  return best.empty() ? reduced[left.front()] : Cell::median_of(best);
}

}  // namespace

std::vector<CellGroup> group_by_cell(std::span<const Cell> reduced) {
  std::vector<CellGroup> groups;
  for (auto left = spread_indices(reduced.size(), reduced.size()); !left.empty();) {
    CellGroup group{densest_centre(reduced, left)};
    std::vector<size_t> rest;
    for (const size_t n : left) {
      (on_axes_of(reduced[n], group.cell) ? group.members : rest).push_back(n);
    }
    if (group.members.empty()) {
      group = {reduced[rest.front()], {rest.front()}};
      rest.erase(rest.begin());
    }
    groups.push_back(std::move(group));
    left = std::move(rest);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const CellGroup& group) { return group.members.size(); });
  return groups;
}

}  // namespace harker
