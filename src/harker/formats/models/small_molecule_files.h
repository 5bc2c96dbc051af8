// The files of small-molecule crystallography: SHELX's .ins and .res, and the core CIF.
#pragma once

#include "harker/molecule/solve_molecule.h"
#include "harker/scale/merging_statistics.h"

namespace harker {

/// Instructions on which SHELXT can start. Their contents are a guess from the cell's volume.
std::string shelx_instructions(const MergedData& data, Probe probe);

/// The refined structure for SHELXL. `hkl_scale` is the factor on the intensities in its .hkl file.
std::string shelx_result(const SolvedMolecule& solved, const MoleculeData& data, double hkl_scale);

/// `merging` is null if the data came merged.
std::string core_cif(const SolvedMolecule& solved, const MoleculeData& data,
                     const MergingStatistics* merging);

/// U11, U22, U33, U23, U13 and U12 on the reciprocal axes, in A^2, as both formats have them.
std::array<double, 6> reciprocal_axis_u(const Atom& atom, const UnitCell& crystal);

}  // namespace harker
