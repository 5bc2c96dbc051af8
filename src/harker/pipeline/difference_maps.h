// The stage from two merged data sets and a placed model to their difference map.
#pragma once

#include "harker/pipeline/structure.h"

namespace harker {

struct DifferenceMap {
  /// The reference's coefficients and 2mFo-DFc map, with the weighted differences in place of
  /// mFo-DFc.
  Maps maps;
  DifferenceReport report;
  std::optional<MergedData> extrapolated;
};

/// The map of the data minus those of the structure, which must have maps. It warns, under the
/// data's name, if the two are far from isomorphous.
DifferenceMap difference_from(const Structure& reference, const MergedData& data,
                              const std::string& name, std::optional<double> occupancy,
                              Context& context);

}  // namespace harker
