// The largest inputs that are taken, all far beyond real use. docs/formats.md lists them.
#pragma once

#include <algorithm>
#include <cstddef>

#include "harker/core/cell.h"

namespace harker {

inline constexpr int kMaxFrames = 10'000'000;
inline constexpr size_t kMaxModelAtoms = 20'000'000;
/// The size, once unpacked, of a compressed file that must be held in memory whole.
inline constexpr size_t kLargestUnpacked = size_t{4} << 30;
inline constexpr double kLongestCellEdge = 5000;  // angstroms

inline constexpr const char* kFrameSizeLimit =
    "a frame has 1 to 65,535 pixels on a side, and at most 10^9 in all";
inline constexpr const char* kCellLimit = "a cell's edges are 1 to 5000 A long";

inline bool is_possible_frame_size(double width, double height) {
  return width >= 1 && height >= 1 && width <= 65535 && height <= 65535 && width * height <= 1e9;
}

inline bool is_possible_cell(const Cell& cell) {
  return cell.is_valid() && std::min({cell.a, cell.b, cell.c}) >= 1 &&
         std::max({cell.a, cell.b, cell.c}) <= kLongestCellEdge;
}

}  // namespace harker
