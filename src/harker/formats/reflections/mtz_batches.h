// An unmerged MTZ file as it is stored.
#pragma once

#include "harker/formats/reflections/reflection_columns.h"

namespace harker {

struct MtzBatch {
  int number = 0, dataset = 0;
  /// In degrees.
  double start = 0, end = 0;
  double wavelength = 0;
  /// In the Cambridge frame, with the scan's angle at zero. All are zero where the header has none.
  Mat3 orientation;
  Vec3 axis, to_source;
};

struct MtzBatches {
  /// With the indices as they were measured.
  ReflectionColumns table;
  std::vector<MtzBatch> batches;
};

MtzBatches read_mtz_batches(const std::filesystem::path& path, ByteSpan content);

}  // namespace harker
