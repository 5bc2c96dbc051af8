// The tables of pairs that `neighbors` writes and `pme` reads.
#pragma once

#include <filesystem>
#include <ostream>
#include <span>
#include <vector>

#include "harker/neighbors/neighbors.h"
#include "harker/pme/pme.h"

namespace harker {

inline constexpr const char* kPairsHeader = "frame\ti\tj\tdistance\ta\tb\tc";
inline constexpr const char* kVectorsHeader = "\tx\ty\tz";

/// Writes a line for each pair, without the rows' padding, and returns the number of lines. The
/// vectors may be empty.
size_t write_pairs(std::ostream& out, size_t frame, const NeighborRows& rows,
                   std::span<const double> vectors);

/// Writes `per_line` numbers to a line.
void write_numbers(std::ostream& out, std::span<const double> numbers, size_t per_line);

/// Reads lines of `i j [scale]`. The file may have a heading, and comments after '#'.
std::vector<ScaledPair> read_scaled_pairs(const std::filesystem::path& path);

}  // namespace harker
