#pragma once

#include "harker/crystal/known_crystal.h"
#include "harker/spots/find_spots.h"

namespace harker {

struct StillOptions {
  KnownCrystal known;
  /// Its resolution limits hold for integration too, and its device for indexing.
  SpotOptions spots;
  bool find_shadows = true;
  /// What makes a hit, and how many crystals one may have.
  size_t least_spots = 12, most_crystals = 4;
  /// One of indexer_names(), or "auto".
  std::string indexer = "auto";
  std::optional<double> max_cell;
  bool refines_geometry = true;
};

}  // namespace harker
