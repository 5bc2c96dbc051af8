// Data that were given twice, which would pass for twice as precise.
#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

struct DuplicateSweep {
  size_t copy = 0, original = 0;
};

/// The sweeps that mostly repeat an earlier one's measurements, in order. Two measurements of a
/// weak reflection differ by their noise, and those of a copy do not, however it was scaled.
std::vector<DuplicateSweep> find_duplicate_sweeps(const std::vector<Sweep>& sweeps);

/// If a large part of the sweep's rows stand in it twice, removes the repeats and returns how many.
size_t remove_repeated_rows(Sweep& sweep);

}  // namespace harker
