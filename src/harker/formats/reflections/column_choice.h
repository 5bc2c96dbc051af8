#pragma once

#include "harker/formats/reflections/reflection_columns.h"
#include "harker/scale/french_wilson.h"

namespace harker {

/// A column of values and the column of their sigmas; either may be null.
struct MeasuredColumns {
  const ReflectionColumn *value = nullptr, *sigma = nullptr;

  explicit operator bool() const { return value != nullptr; }
  Measured at(size_t row) const;
};

struct ColumnChoice {
  /// Each holds the mean, then the Bijvoet mates (+) and (-).
  std::array<MeasuredColumns, 3> intensities, amplitudes;
  /// DANO = F(+) - F(-), which old files have in place of the two mates.
  const ReflectionColumn* dano = nullptr;
  const ReflectionColumn* free_flags = nullptr;
  /// The labels of other measurements, which the user may have meant.
  std::vector<std::string> unused_labels;
  /// The labels of columns that would be measurements, but have one value throughout.
  std::vector<std::string> constant_labels;

  std::vector<const ReflectionColumn*> all() const;
};

/// Chooses the labelled columns or, with no labels, the file's first measurements and the columns
/// of the same dataset. If there is nothing to use, an InputError lists the file's columns.
ColumnChoice choose_columns(const std::filesystem::path& path, const ReflectionColumns& table,
                            const std::vector<std::string>& labels);

/// Gives a column the other type where its usual label says that it holds intensities and its type
/// amplitudes, or the reverse. Returns a note for each.
std::vector<std::string> correct_column_types(ReflectionColumns& table);

}  // namespace harker
