// Local NCS restraints (Murshudov et al. 2011, Acta Cryst. D67, 355): short distances are alike in
// the copies of a chain, wherever the data do not say otherwise.
#pragma once

#include "harker/restraints/topology.h"

namespace harker {

/// The chains that are copies of each other: those that share most residues by number and name.
std::vector<std::vector<std::string>> ncs_groups(const Model& model);

/// Restrains each distance between unbonded neighbours to its mean over the copies.
std::vector<Topology::Distance> ncs_restraints(const Model& model, const Topology& topology);

}  // namespace harker
