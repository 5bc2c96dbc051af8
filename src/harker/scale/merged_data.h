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
  /// The R-free flag: 0 marks the test set. Harker's own flags run from 0 to 19.
  int free_flag = 0;
};

/// The unique reflections of the asymmetric unit, sorted by index.
struct MergedData {
  SpaceGroup group;
  Cell cell;
  double wavelength = 0;  // in angstroms; 0 if unknown
  std::vector<MergedReflection> reflections;
};

/// Sets the amplitudes from the intensities, by French and Wilson's method with an isotropic prior.
void add_amplitudes(MergedData& data);

/// Gives each reflection whose flag is negative a free flag below `sets`. The flag is a hash of the
/// indices, and is shared by all reflections that the lattice's symmetry relates, so by twin mates.
void add_free_flags(MergedData& data, int sets = 20);

/// Copies the free flags of the reflections that the reference has. Both must be in one setting.
void adopt_free_flags(const MergedData& reference, MergedData& data);

}  // namespace harker
