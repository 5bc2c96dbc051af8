#pragma once

#include "harker/model/grid.h"
#include "harker/model/model.h"

namespace harker {

/// A connected region of a map above a level. Heights are in units of the map's r.m.s.
struct Blob {
  /// The images of its middle and of its highest point that lie nearest to the model.
  Vec3 position, summit;
  double volume = 0, height = 0;
  /// The integral of its height over its volume.
  double score = 0;
  /// The atom nearest to the middle, or for a peak to the summit.
  size_t atom = 0;
  double distance = 0;
};

/// What a difference map has above 3 times its r.m.s. that the model's atoms do not cover, one of
/// each symmetric set, by falling score. The map's grid must obey the group.
std::vector<Blob> find_blobs(const Grid3& map, const UnitCell& crystal, const Model& model,
                             size_t most);

/// The regions above this level, covered or not, by falling height.
std::vector<Blob> find_peaks(const Grid3& map, const UnitCell& crystal, const Model& model,
                             double level, size_t most);

}  // namespace harker
