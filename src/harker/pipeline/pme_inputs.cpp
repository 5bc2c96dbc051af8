#include "harker/pipeline/pme_inputs.h"

#include <fmt/core.h>

#include "harker/neighbors/neighbors.h"
#include "harker/periodic/any_frames.h"

namespace harker {
namespace {

// The gap between a molecule without a cell and its periodic images, in angstroms.
constexpr double kMinGap = 30;
constexpr size_t kLargestMolecule = 1000;

// Atoms that share a site by partial occupancy are never there together, and do not interact.
void add_shared_sites(const AtomFrame& frame, std::vector<ScaledPair>& pairs) {
  if (frame.occupancies.empty()) return;
  NeighborSearch search;
  const NeighborRows rows = search.find(frame.view(), PairOptions{0.05, true});
  for (int32_t i = 0; i < std::ssize(frame.names); ++i) {
    for (int64_t n = rows.starts[i]; n < rows.starts[i + 1]; ++n) {
      const int32_t j = rows.entries[n].index;
      if (frame.occupancies[i] < 1 && frame.occupancies[j] < 1) pairs.push_back({i, j});
    }
  }
}

}  // namespace

void settle_charges(const std::map<std::string, double>& given, AtomFrame& frame,
                    AtomStream& stream) {
  const bool are_from_file = !frame.charges.empty();
  frame.charges.resize(frame.size(), NAN);
  std::vector<std::string> keys;
  keys.reserve(given.size());
  for (const auto& entry : given) keys.push_back(entry.first);
  const std::vector<int> matches =
      keys.empty() ? std::vector(frame.size(), -1) : match_atoms(frame, keys);
  for (size_t i = 0; i < frame.size(); ++i) {
    if (matches[i] < 0) continue;
    if (!std::isnan(frame.charges[i])) {
      stream.note("--charges replaces the file's charges for the atoms that it names.");
    }
    frame.charges[i] = given.at(keys[matches[i]]);
  }
  const auto lacks = [&](size_t i) { return std::isnan(frame.charges[i]); };
  for (size_t i = 0; i < frame.size(); ++i) {
    if (!lacks(i)) continue;
    throw FrameError(
        0, fmt::format("atom {} has no charge: give those of {} as --charges NAME=Q,NAME=Q", i,
                       names_text(frame, lacks)));
  }
  for (int key = 0; key < std::ssize(keys); ++key) {
    if (std::ranges::count(matches, key) == 0) {
      stream.note(fmt::format("No atom takes the charge given for '{}'.", keys[key]));
    }
  }
  if (are_from_file && !frame.occupancies.empty() && std::ranges::count(matches, -1) > 0) {
    stream.note("The file's oxidation numbers are taken as charges (--charges).");
  }
  double largest = 0;
  for (const double charge : frame.charges) largest = std::max(largest, std::abs(charge));
  if (largest == 0) stream.note("All charges are zero (--charges).");
  if (largest > 0 && largest < 1e-6) {
    throw FrameError(0, "all charges are under 1e-6: they must be in elementary charges");
  }
  for (size_t i = 0; i < frame.occupancies.size(); ++i) {
    if (frame.occupancies[i] != 1) stream.note("Charges are weighted by their sites' occupancies.");
    frame.charges[i] *= frame.occupancies[i];
  }
}

void cut_slab(AtomFrame& frame, AtomStream& stream) {
  if (!frame.periodic[0] || !frame.periodic[1]) {
    throw FrameError(0, "--slab needs a cell that is periodic along a and b");
  }
  if (!frame.periodic[2] || frame.size() == 0) return;
  const Mat3 cell = AnyFrames(frame.view()).cell(0).given;
  const Vec3 across = reciprocal_of(cell).rows[2];
  std::vector<double> heights(frame.size());
  for (size_t i = 0; i < heights.size(); ++i) {
    const double height = frame.position(i).dot(across);
    if (!std::isfinite(height)) refuse_atom(i, frame.size(), kBadPosition);
    heights[i] = height - std::floor(height);
  }
  std::ranges::sort(heights);
  heights.push_back(heights.front() + 1);
  size_t widest = 0;
  for (size_t i = 1; i < frame.size(); ++i) {
    if (heights[i + 1] - heights[i] > heights[widest + 1] - heights[widest]) widest = i;
  }
  const double cut = (heights[widest] + heights[widest + 1]) / 2;
  for (size_t i = 0; i < frame.size(); ++i) {
    const Vec3 moved =
        frame.position(i) - cell.rows[2] * std::floor(frame.position(i).dot(across) - cut);
    for (int axis = 0; axis < 3; ++axis) frame.positions[3 * i + axis] = moved[axis];
  }
  frame.periodic[2] = false;
  stream.note(
      "The slab's surfaces are taken to lie at the widest gap between atoms along c (--slab).");
}

void settle_cell(AtomFrame& frame, AtomStream& stream) {
  const auto axes = std::ranges::count(frame.periodic, true);
  if (axes == 2) {
    stream.note("The cell is periodic along two axes, so the atoms are summed as a slab.");
  }
  if (axes >= 2) return;
  if (axes > 0) {
    throw FrameError(
        0,
        "the Ewald sum needs a cell that is periodic along two or three axes: give one as --cell");
  }
  std::array<Vec3, 3> box;
  for (int axis = 0; axis < 3; ++axis) {
    double low = HUGE_VAL, high = -HUGE_VAL;
    for (size_t i = 0; i < frame.size(); ++i) {
      low = std::min(low, frame.position(i)[axis]);
      high = std::max(high, frame.position(i)[axis]);
    }
    box[axis] = kUnitVectors[axis] * (10 * std::ceil((std::max(high - low, 0.0) + kMinGap) / 10));
  }
  frame.set_cell(box);
  stream.note(fmt::format(
      "The file has no periodic cell (--cell), so the atoms repeat in a box of {} x {} x {} A.",
      box[0].x, box[1].y, box[2].z));
}

std::vector<ScaledPair> pairs_of(const AtomFrame& frame, const std::vector<ScaledPair>& listed) {
  std::vector<ScaledPair> pairs = listed;
  std::set<std::pair<int32_t, int32_t>> is_listed;
  for (const auto& [i, j, scale] : listed) {
    if (std::max(i, j) >= std::ssize(frame.names)) {
      throw FrameError(0, fmt::format("--exclude names atom {}, but there are {}, counted from 0",
                                      std::max(i, j), frame.size()));
    }
    if (!frame.molecules.empty()) is_listed.insert(std::minmax(i, j));
  }
  add_shared_sites(frame, pairs);
  std::map<int64_t, std::vector<int32_t>> molecules;
  for (int32_t j = 0; j < std::ssize(frame.molecules); ++j) {
    std::vector<int32_t>& earlier = molecules[frame.molecules[j]];
    if (earlier.size() == kLargestMolecule) {
      throw FrameError(
          0, fmt::format("molecule {} has over {} atoms, all of which would exclude each other: "
                         "drop that column, and list the pairs with --exclude",
                         frame.molecules[j], kLargestMolecule));
    }
    for (const int32_t i : earlier) {
      if (!is_listed.contains({i, j})) pairs.push_back({i, j});
    }
    earlier.push_back(j);
  }
  return pairs;
}

}  // namespace harker
