// The trees of a batch of frames, as kernels see them.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/neighbors/tree_math.h"
#include "harker/periodic/findings.h"

HK_BEGIN

/// A frame's count of atoms that take part, and their bounds, as floats that order as integers. The
/// lower are complemented, so that all start from zero.
HK_STRUCT(FrameTally) { uint32_t count, bounds[6]; };

HK_STRUCT(ForestLayout) { uint32_t atoms, leaves; };

HK_FUNCTION Tree tree_of_frame(ForestLayout layout, uint32_t frame,
                               HK_GLOBAL const PeriodicCell* cells,
                               HK_GLOBAL const FrameTally* tallies,
                               HK_GLOBAL const PlacedAtom* atoms, HK_GLOBAL const Bounds* boxes) {
  const Tree tree = {cells + frame, atoms + (uint64_t)frame * layout.atoms,
                     boxes + (uint64_t)frame * 2 * layout.leaves, tallies[frame].count,
                     layout.leaves};
  return tree;
}

HK_END
// NOLINTEND(modernize-*)
