#pragma once

#include <functional>

#include "harker/crystal/unit_cell.h"
#include "harker/scale/merged_data.h"
#include "harker/scale/observations.h"

namespace harker {

struct Amplitude {
  Miller hkl;
  /// The reciprocal-lattice vector in the model's Cartesian frame, in 1/A, and its square, 1/d^2.
  Vec3 s;
  double s2 = 0;
  double f = 0, sigma = 0;
  /// The measured intensity, or F^2 if the data have only amplitudes.
  Measured intensity;
  /// F(+) - F(-); kNotMeasured if a mate is missing or the reflection is centric.
  double bijvoet_difference = kNotMeasured;
  /// Its index among the merged reflections.
  uint32_t row = 0;
  uint8_t epsilon = 1;
  bool is_centric = false, is_free = false;
};

/// The observed amplitudes from low resolution to high, without systematic absences.
struct Observed {
  UnitCell crystal;
  std::vector<Amplitude> rows;

  /// NoResult if too few lie in the range to fit anything.
  static Observed of(const MergedData& data, const ResolutionRange& range = {});
  /// The data to d_min, or to a higher resolution if that would leave fewer than `min_count` rows.
  Observed to(double d_min, size_t min_count = 0) const;
  Observed without_free() const;
  /// The same data in a space group that differs only in its screw axes.
  Observed in_group(const SpaceGroup& group) const;

  double d_min() const { return 1 / std::sqrt(rows.back().s2); }
  std::vector<Vec3> vectors() const;
};

/// For each row, epsilon times the mean of intensity(index) / epsilon over the working reflections
/// near its resolution.
std::vector<double> smoothed_means(std::span<const Amplitude> rows,
                                   const std::function<double(size_t)>& intensity);

/// The space groups that differ from the data's only in screw axes, and whose systematic absences
/// are not clearly present. The data's own comes first.
std::vector<SpaceGroup> possible_groups(const Observed& observed);

}  // namespace harker
