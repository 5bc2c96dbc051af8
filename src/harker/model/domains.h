// Cuts chains into compact domains, for molecular replacement and for TLS groups.
#pragma once

#include "harker/model/model.h"

namespace harker {

/// The residues of each domain of each polymer chain, in ascending order. A domain is one stretch
/// of its chain, or the two ends around an inserted one.
std::vector<std::vector<uint32_t>> domains_of(const Model& model);

}  // namespace harker
