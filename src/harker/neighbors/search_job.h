#pragma once

#include "harker/neighbors/neighbors.h"
#include "harker/neighbors/row_math.h"
#include "harker/periodic/any_frames.h"

namespace harker {

static_assert(sizeof(NeighborEntry) == sizeof(Neighbor) &&
              offsetof(NeighborEntry, a) == offsetof(Neighbor, shift));

/// The validated arguments of one search.
struct SearchJob {
  AnyFrames frames;
  /// query.cutoff includes the skin.
  NeighborQuery query{};
  double cutoff = 0, skin = 0, bin_size = 0;
  bool keep_on_device = false;

  /// True if this job's Verlet list suits the other job, provided that the atoms have moved little.
  bool can_share_list(const SearchJob& other) const {
    const FramesLayout &a = frames.layout, &b = other.frames.layout;
    return skin > 0 && skin == other.skin && cutoff == other.cutoff &&
           query.is_half == other.query.is_half && keep_on_device == other.keep_on_device &&
           a.atoms == b.atoms && a.frames == b.frames && a.periodic == b.periodic;
  }
};

}  // namespace harker
