// NeXus fields with units, and chains of NXtransformations. Hold hdf5_lock().
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harker/formats/hdf5/node.h"
#include "harker/formats/images/header_geometry.h"

namespace harker {

/// Converts a vector either way between NeXus's McStas frame, whose z runs along the beam, and the
/// imgCIF frame, whose z points to the source.
inline Vec3 swap_nexus_and_imgcif(const Vec3& v) { return {-v.x, v.y, -v.z}; }

struct NexusAxis : ChainAxis {
  Hdf5Node node;
  /// The setting at each frame, or just one.
  std::vector<double> values;
};

class NexusReader {
 public:
  /// Each unit that has to be assumed adds a sentence to the notes.
  explicit NexusReader(std::vector<std::string>& notes) : notes_(notes) {}

  /// A field's first value in millimetres; empty if it is absent.
  std::optional<double> length(const Hdf5Node& field, const char* assumed_units = "m") const;
  /// All its values in millimetres.
  std::vector<double> lengths(const Hdf5Node& field, const char* assumed_units = "m") const;
  /// A field's values in radians.
  std::vector<double> angles(const Hdf5Node& field) const;
  /// The axis and all that it depends on, from the innermost to the base.
  std::vector<NexusAxis> chain(Hdf5Node axis) const;
  /// The axis that a group's or an axis's `depends_on` names; nothing at the end of a chain.
  static Hdf5Node depends_on(const Hdf5Node& node);

 private:
  double factor(const Hdf5Node& field, const char* attribute, const char* assumed) const;

  std::vector<std::string>& notes_;
};

}  // namespace harker
