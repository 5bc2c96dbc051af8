#pragma once

#include <filesystem>
#include <vector>

#include "harker/core/cell.h"

namespace harker {

struct VectorList {
  Cell cell;
  /// Reciprocal-lattice vectors, in 1/A.
  std::vector<Vec3> points;
};

/// Reads the cell vectors a, b and c as nine numbers on the first line, and then one reciprocal
/// vector a line. An InputError names any line that is not so.
VectorList read_vector_list(const std::filesystem::path& path);

}  // namespace harker
