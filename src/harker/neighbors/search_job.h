#pragma once

#include "harker/neighbors/neighbors.h"
#include "harker/neighbors/row_math.h"
#include "harker/periodic/any_frames.h"

namespace harker {

static_assert(sizeof(Entry) == sizeof(Neighbor) && offsetof(Entry, a) == offsetof(Neighbor, shift));

/// One call, checked.
struct SearchJob {
  AnyFrames frames;
  /// Its cut-off includes the skin.
  Query query{};
  double cutoff = 0, skin = 0, bin_size = 0;
  bool keep_on_device = false;

  /// Whether this one's list might serve the other.
  bool is_like(const SearchJob& other) const {
    const FramesLayout &a = frames.layout, &b = other.frames.layout;
    return skin > 0 && skin == other.skin && cutoff == other.cutoff &&
           query.is_half == other.query.is_half && keep_on_device == other.keep_on_device &&
           a.atoms == b.atoms && a.frames == b.frames && a.periodic == b.periodic;
  }
};

}  // namespace harker
