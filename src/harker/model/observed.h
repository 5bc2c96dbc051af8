#pragma once

#include <functional>

#include "harker/crystal/unit_cell.h"
#include "harker/scale/merged_data.h"
#include "harker/scale/observations.h"

namespace harker {

struct Amplitude {
  Miller hkl;
  Vec3 s;
  double s2 = 0;
  double f = 0, sigma = 0;
  /// As measured if it was, or else the amplitude's square.
  Measured intensity;
  /// F(+) - F(-); not measured unless both were and the reflection is acentric.
  double bijvoet_difference = kNotMeasured;
  /// Its place among the merged reflections.
  uint32_t row = 0;
  uint8_t epsilon = 1;
  bool is_centric = false, is_free = false;
};

/// Amplitudes by ascending resolution, without those that the group forbids.
struct Observed {
  UnitCell crystal;
  std::vector<Amplitude> rows;

  /// NoResult if too few lie in the range to fit anything.
  static Observed of(const MergedData& data, const ResolutionRange& range = {});
  /// To this resolution, or to a higher one if that leaves fewer than `least`.
  Observed to(double d_min, size_t least = 0) const;
  Observed without_free() const;
  /// For a screw variant of the group.
  Observed in_group(const SpaceGroup& group) const;

  double d_min() const { return 1 / std::sqrt(rows.back().s2); }
  std::vector<Vec3> vectors() const;
};

/// For each row, the mean of power(index) / epsilon over the working reflections near its
/// resolution, times its own epsilon.
std::vector<double> expected_power(std::span<const Amplitude> rows,
                                   const std::function<double(size_t)>& power);

/// The screw variants of the data's group that forbid no clearly present reflections, its own
/// first.
std::vector<SpaceGroup> possible_groups(const Observed& observed);

}  // namespace harker
