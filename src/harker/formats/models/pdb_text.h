#pragma once

#include <filesystem>
#include <string>

namespace harker {

/// A PDB file's records of atoms and symmetry, as the format prescribes them, on their own lines'
/// numbers. An InputError names the line of an atom whose numbers cannot be read.
std::string regular_pdb_text(const std::filesystem::path& path);

}  // namespace harker
