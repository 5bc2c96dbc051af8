#pragma once

#include "harker/crystal/known_crystal.h"
#include "harker/spots/find_spots.h"

namespace harker {

/// A still's spot lies on one frame, and so has fewer strong pixels than a sweep's.
inline constexpr int kMinStillPixels = 2;

struct StillOptions {
  KnownCrystal known;
  /// Its resolution limits hold for integration too, and its device for indexing.
  SpotOptions spots{.min_pixels = kMinStillPixels};
  bool find_shadows = true;
  /// The fewest spots that make a hit, and the most crystals that are sought on one.
  size_t min_spots = 12, max_crystals = 4;
  /// One of indexer_names(), or "auto".
  std::string indexer = "auto";
  std::optional<double> max_cell;
  bool refines_geometry = true;
  /// Whatever else decides what the frames hold, so that saved batches can be tied to it.
  std::string provenance;
};

}  // namespace harker
