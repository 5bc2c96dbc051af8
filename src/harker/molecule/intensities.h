// A small molecule's intensities, before its space group is known.
#pragma once

#include "harker/experiment/beam.h"
#include "harker/model/observed.h"

namespace harker {

struct MoleculeData {
  struct Intensity {
    Miller hkl;
    Measured measured;
  };

  /// The means and Bijvoet mates of merged data, as separate measurements.
  static MoleculeData of(const MergedData& merged, Probe probe);

  /// Merged in a group of this setting and Laue group, without its absences, with I(+) and I(-).
  MergedData merged_in(const SpaceGroup& other) const;

  /// Only the Laue group and the centring are taken as known.
  SpaceGroup group;
  Cell cell;
  double wavelength = 0;
  Probe probe = Probe::x_ray;
  /// Scaled, merged or not, and with any systematic absences.
  std::vector<Intensity> intensities;
};

/// All the reflections, none of them free, with sqrt(I) for an amplitude.
Observed all_observed(const MergedData& merged);

}  // namespace harker
