// The columns of a file of merged reflections, before any is chosen.
#pragma once

#include "harker/crystal/space_group.h"
#include "harker/formats/bytes/file_io.h"

namespace harker {

struct ReflectionColumn {
  std::string label;
  /// MTZ's letter, such as F for an amplitude and Q for the sigma of the column before.
  char type = 'R';
  /// Not a number where there is none.
  std::vector<float> values;
  int dataset = 0;
  double wavelength = 0;
  /// Its own, if it has one.
  std::optional<Cell> cell;
};

struct ReflectionColumns {
  std::optional<Cell> cell;
  std::optional<SpaceGroup> group;
  std::vector<Miller> hkl;
  std::vector<ReflectionColumn> columns;
};

// Each throws an InputError that names the file.

ReflectionColumns read_mmcif_columns(const std::filesystem::path& path, const std::string& text);
ReflectionColumns read_scalepack_columns(const std::filesystem::path& path);

/// An InputError unless all three are whole numbers of a size that we can hold.
Miller checked_indices(const std::filesystem::path& path, const FractionalIndex& hkl);

}  // namespace harker
