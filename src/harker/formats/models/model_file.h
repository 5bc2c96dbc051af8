#pragma once

#include <filesystem>

#include "harker/model/model.h"

namespace harker {

struct ModelFile {
  Model model;
  /// What was assumed or left out.
  std::vector<std::string> notes;
};

/// PDB or mmCIF, known by its content: the first model, with any copies that the file only
/// describes, in the standard frame of its cell. An InputError if it has no atoms.
ModelFile read_model(const std::filesystem::path& path);

/// Names that the format has no room for are shortened.
void write_pdb(const std::filesystem::path& path, const Model& model);
void write_mmcif(const std::filesystem::path& path, const Model& model);

}  // namespace harker
