#pragma once

#include <vector>

#include "harker/crystal/space_group.h"
#include "harker/scale/french_wilson.h"

namespace harker {

struct MergedReflection {
  Miller hkl;
  /// For a centric reflection, I(+) and I(-) are both the mean.
  Measured intensity, intensity_plus, intensity_minus;
  Measured amplitude, amplitude_plus, amplitude_minus;
  /// 0 marks the test set. Flags of our own run from 0 to 19.
  int free_flag = 0;
};

/// Unique reflections of the asymmetric unit, in order.
struct MergedData {
  SpaceGroup group;
  Cell cell;
  /// 0 if it is not known.
  double wavelength = 0;
  std::vector<MergedReflection> reflections;
};

/// From the intensities, by French and Wilson's method.
void add_amplitudes(MergedData& data);

/// Flags the reflections whose flag is negative with a number below `sets`. It follows from the
/// indices alone, and is shared with every possible twin mate.
void add_free_flags(MergedData& data, int sets = 20);

/// Takes the flags of the reflections that the reference has, which is in the same setting.
void adopt_free_flags(const MergedData& reference, MergedData& data);

}  // namespace harker
