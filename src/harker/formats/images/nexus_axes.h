// NeXus fields with units, and chains of NXtransformations. Hold the HDF5 lock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harker/core/vector.h"
#include "harker/formats/hdf5/hdf5_node.h"

namespace harker {

/// NeXus has z along the beam; imgCIF has it towards the source. Each is its own inverse.
inline Vec3 swap_nexus_and_imgcif(const Vec3& v) { return {-v.x, v.y, -v.z}; }

/// One link of a chain, in the imgCIF frame, millimetres and radians.
struct NexusAxis {
  Hdf5Node node;
  bool is_rotation = false;
  /// Of unit length, or zero.
  Vec3 direction;
  Vec3 offset;
  /// One for each frame, or just one.
  std::vector<double> values;

  Vec3 turn(const Vec3& v) const { return is_rotation ? rotation(direction, values[0]) * v : v; }
  Vec3 move(const Vec3& point) const {
    return turn(point) + offset + (is_rotation ? Vec3() : direction * values[0]);
  }
};

class NexusReader {
 public:
  /// Assumed units are told in the notes.
  explicit NexusReader(std::vector<std::string>& notes) : notes_(notes) {}

  /// A field's first value in millimetres; empty if it is absent.
  std::optional<double> length(const Hdf5Node& field, const char* assumed_units = "m") const;
  /// A field's values in radians.
  std::vector<double> angles(const Hdf5Node& field) const;
  /// The axis and all that it depends on, from the innermost to the base.
  std::vector<NexusAxis> chain(Hdf5Node axis) const;
  /// The axis that a group's or an axis's `depends_on` names; nothing at the end of a chain.
  static Hdf5Node carrier_of(const Hdf5Node& node);

 private:
  double factor(const Hdf5Node& field, const char* attribute, const char* assumed) const;

  std::vector<std::string>& notes_;
};

}  // namespace harker
