// The tables of pairs that `neighbors` writes and `pme` reads.
#pragma once

#include <filesystem>
#include <ostream>
#include <span>
#include <vector>

#include "harker/neighbors/neighbors.h"
#include "harker/pme/pme.h"

namespace harker {

inline constexpr const char* kPairsHeader = "frame\ti\tj\tdistance\ta\tb\tc\n";

/// Leaves out the padding. Returns the number of lines.
size_t write_pairs(std::ostream& out, size_t frame, const NeighborRows& rows);

/// So many numbers to a line.
void write_numbers(std::ostream& out, std::span<const double> numbers, size_t each);

/// Lines of `i j [scale]`, with comments after '#' and perhaps a heading.
std::vector<ScaledPair> read_scaled_pairs(const std::filesystem::path& path);

}  // namespace harker
