#pragma once

#include <span>
#include <vector>

#include "harker/scale/merged_data.h"
#include "harker/scale/observations.h"

namespace harker {

/// An intensity over the mean of those at its resolution and place in the scan: E^2.
struct Normalised {
  Miller hkl;
  float value = 0, sigma = 0;
  /// Whether its resolution has signal enough to compare intensities with each other.
  bool is_telling = false;
};

/// One sweep's observations, which need no scaling first.
std::vector<Normalised> normalise(std::span<const Observation> observations, const Scan& scan);

std::vector<Normalised> normalise(const MergedData& data);

void reindex(std::vector<Normalised>& intensities, const BasisChange& change);

/// The weighted mean of each set of equivalents, by the order of LaueGroup::representative.
std::vector<Normalised> merged_in(const LaueGroup& laue, std::span<const Normalised> intensities);

}  // namespace harker
