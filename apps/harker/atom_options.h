#pragma once

#include "command.h"

namespace harker::cli {

/// The options of both commands on files of atoms.
std::vector<Option> atom_options(Arguments& arguments);

/// Completes the input from the common options. Its notes go to standard error, and into the list.
AtomInput atom_input(const Arguments& arguments, std::vector<std::string>* notes = nullptr);

inline constexpr const char* kAtomFileHelp = "Extended XYZ, GRO, a LAMMPS dump, PQR, PDB or CIF";

}  // namespace harker::cli
