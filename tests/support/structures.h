// Atoms and data with planted values.
#pragma once

#include "harker/model/observed.h"
#include "harker/model/structure_factors.h"
#include "harker/simulate/simulated_structure.h"

namespace harker::test {

/// Atoms of several elements, in and around the cell; every fourth is anisotropic.
std::vector<Atom> random_atoms(const UnitCell& crystal, int count, uint64_t seed);

/// A structure factor by direct summation over the atoms and the group's operations.
Complex direct_factor(std::span<const Atom> atoms, const UnitCell& crystal, const Miller& hkl,
                      Probe probe = Probe::x_ray);

SimulatedStructure make_structure(const std::string& group_name, const StructureOptions& options,
                                  double d_min = 2.4);
MergedData measure(const SimulatedStructure& structure);
/// A model's intensities, with no bulk solvent and no noise, but with sigmas.
MergedData data_of(const Model& model, double d_min);

/// A crystal of an invented protein that has only standard amino acids, and the ligand.
Model standard_protein(const std::string& group_name, int atoms);
/// Every atom moved at random, by this r.m.s. distance, and all given one B factor.
Model shaken(Model model, double rmsd);

/// The correlation of the amplitudes from 5 to 3 A, which no choice of origin changes: 1 for the
/// same structure.
double amplitude_correlation(const Model& model, const Model& truth);

}  // namespace harker::test
