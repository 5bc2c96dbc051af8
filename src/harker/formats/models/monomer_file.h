// Restraint dictionaries in the CIF format of the CCP4 monomer library, as AceDRG, eLBOW and Grade
// write them.
#pragma once

#include <filesystem>
#include <optional>

#include "harker/restraints/monomer.h"

namespace harker {

struct MonomerFile {
  std::vector<Monomer> monomers;
  /// What the file has that is not applied.
  std::vector<std::string> notes;
};

/// An InputError if the file describes no monomer, or one whose restraints make no sense.
MonomerFile read_monomers(const std::filesystem::path& path);

/// The file for a residue's name in $CLIBD_MON, or else in the system's monomer library.
std::optional<std::filesystem::path> installed_monomer(const std::string& name);

}  // namespace harker
