#pragma once

#include <filesystem>
#include <vector>

#include "harker/core/cell.h"

namespace harker {

struct VectorList {
  Cell cell;
  /// In 1/A.
  std::vector<Vec3> points;
};

/// The edges a, b and c as nine numbers on the first line, and then one reciprocal vector a line.
/// An InputError names the line that is otherwise.
VectorList read_vector_list(const std::filesystem::path& path);

}  // namespace harker
