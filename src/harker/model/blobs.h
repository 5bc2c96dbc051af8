#pragma once

#include "harker/model/grid.h"
#include "harker/model/model.h"

namespace harker {

/// A connected region of a map above a level. Heights are in units of the map's r.m.s.
struct Blob {
  /// The symmetry mates, nearest to the model, of its centroid and of its highest point.
  Vec3 position, peak;
  double volume = 0, height = 0;
  /// The integral of its height over its volume.
  double score = 0;
  /// The nearest atom, and its distance in angstroms: from a blob's centroid, or a peak's top.
  size_t atom = 0;
  double distance = 0;
};

/// Unmodelled density: the symmetry-unique regions of a difference map above 3 r.m.s. that no atom
/// covers, by falling score. The map's grid must obey the space group. With `on_atoms`, those
/// that atoms cover count too.
std::vector<Blob> find_blobs(const Grid3& map, const UnitCell& crystal, const Model& model,
                             size_t max_count, bool on_atoms = false);

/// The symmetry-unique regions above `level` times the r.m.s., on atoms or not, by falling height.
std::vector<Blob> find_peaks(const Grid3& map, const UnitCell& crystal, const Model& model,
                             double level, size_t max_count);

struct MapPeak {
  Vec3 position;
  double height = 0;
};

/// One of each set of symmetry-related local maxima above a level, in the map's own units and by
/// falling height. The map's grid must obey the space group.
std::vector<MapPeak> unique_peaks(const Grid3& map, const UnitCell& crystal, double level);

}  // namespace harker
