// A reflection file as a table, whatever its format, before any column is chosen.
#pragma once

#include "harker/crystal/space_group.h"
#include "harker/formats/bytes/file_io.h"

namespace harker {

struct ReflectionColumn {
  std::string label;
  /// The MTZ column type: F amplitude, J intensity, Q the sigma of either; G and L for F(+) or F(-)
  /// and its sigma, K and M for I(+) or I(-) and its sigma; D anomalous difference; I integer; R
  /// other.
  char type = 'R';
  /// A missing value is NaN.
  std::vector<float> values;
  int dataset = 0;
  double wavelength = 0;
  /// The cell of the column's dataset, if the file gives one.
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
ReflectionColumns read_xds_ascii_columns(const std::filesystem::path& path);
ReflectionColumns read_scalepack_columns(const std::filesystem::path& path);

/// Throws an InputError unless h, k and l are whole numbers within Miller's range.
Miller checked_indices(const std::filesystem::path& path, const FractionalIndex& hkl);

}  // namespace harker
