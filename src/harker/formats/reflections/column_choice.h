#pragma once

#include "harker/formats/reflections/reflection_columns.h"
#include "harker/scale/french_wilson.h"

namespace harker {

/// A value's column and its sigma's; either may be null.
struct MeasuredColumns {
  const ReflectionColumn *value = nullptr, *sigma = nullptr;

  explicit operator bool() const { return value != nullptr; }
  Measured at(size_t row) const;
};

struct ColumnChoice {
  /// The mean, the plus and the minus.
  std::array<MeasuredColumns, 3> intensities, amplitudes;
  /// F(+) - F(-), which old files have in place of the two.
  const ReflectionColumn* difference = nullptr;
  const ReflectionColumn* free_flags = nullptr;
  /// Of other measurements, which the user may have meant.
  std::vector<std::string> passed_over;

  std::vector<const ReflectionColumn*> all() const;
};

/// By the labels or, with none, the first measurements and all that belongs to them. An InputError
/// lists the file's columns if there is nothing to use.
ColumnChoice choose_columns(const std::filesystem::path& path, const ReflectionColumns& table,
                            const std::vector<std::string>& labels);

}  // namespace harker
