// Cuts chains into compact domains, for molecular replacement and for TLS groups.
#pragma once

#include "harker/model/model.h"

namespace harker {

/// A cut is scored by the contacts across it, as parts of each side's own, added up: the normalised
/// cut of Shi and Malik (2000), IEEE Trans. Pattern Anal. 22, 888. Beads on a string score under
/// 0.1, lobes that are packed together 0.2 to 0.3, and the halves of one globule 0.3 to 0.6.
inline constexpr double kClearCut = 0.25, kPossibleCut = 0.32;

/// The residues of each domain of each polymer chain, in ascending order. A domain is one stretch
/// of its chain, or the two ends around an inserted one.
std::vector<std::vector<uint32_t>> domains_of(const Model& model, double max_cut = kClearCut);

}  // namespace harker
