// One indexing for many sweeps, found for all at once and together with their Laue group (Brehm and
// Diederichs 2014, Acta Cryst. D70, 101; Gildea and Winter 2018, Acta Cryst. D74, 405). Those
// papers correlate every pair of crystals; here each is held against the merge of the others, in
// linear time.
#pragma once

#include "harker/crystal/space_group.h"
#include "harker/symmetry/normalised.h"

namespace harker {

/// Returns each sweep's reindexing operator. The indices are those of the reduced cell. A known
/// group is used only if the intensities show none.
std::vector<IntMatrix> index_jointly(std::span<const std::vector<ESquared>> sweeps,
                                     const Cell& reduced, const std::optional<SpaceGroup>& known);

}  // namespace harker
