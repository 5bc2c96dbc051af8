#pragma once

#include "harker/cluster/crystal_intensities.h"

namespace harker {

/// The leading principal components of the members' deviations from their mean, each as a
/// coordinate for every crystal, member or not. A crystal's own noise takes no part, since it is
/// only ever held against the others. The members' coordinates have a mean square of 1.
std::vector<std::vector<double>> principal_axes(const CrystalIntensities& data,
                                                std::span<const size_t> members, Half half,
                                                size_t count);

}  // namespace harker
