#pragma once

#include <span>
#include <vector>

#include "harker/scale/merged_data.h"
#include "harker/scale/observations.h"

namespace harker {

/// A normalised intensity, E^2 = I / <I>, with the mean taken at its resolution and place in the
/// scan. Epsilon is not divided out, since the group is not yet known.
struct ESquared {
  Miller hkl;
  float value = 0, sigma = 0;
  /// Whether it lies within the resolution limit up to which intensities are worth correlating.
  bool has_signal = false;
};

/// The value that correlations use. It tames the few very strong intensities, which would otherwise
/// decide every one.
inline double compressed(const ESquared& n) { return std::asinh(n.value); }

/// Normalises one sweep's observations, which need no scaling first.
std::vector<ESquared> normalise(std::span<const Observation> observations, const Scan& scan);
std::vector<ESquared> normalise(const MergedData& data);

/// Drops the reflections that the new lattice lacks.
void reindex(std::vector<ESquared>& intensities, const BasisChange& change);

/// The weighted mean of each set of equivalents, under its LaueGroup::representative and sorted.
std::vector<ESquared> merge_equivalents(const LaueGroup& laue,
                                        std::span<const ESquared> intensities);

}  // namespace harker
