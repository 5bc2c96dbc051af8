#pragma once

#include <filesystem>

#include "harker/model/model.h"

namespace harker {

struct ModelFile {
  Model model;
  /// The further MODELs of the file, as of an NMR structure, up to 20 in all.
  std::vector<Model> others;
  /// What was assumed or left out.
  std::vector<std::string> notes;
};

/// Reads PDB or mmCIF, recognised by its content. The result is the first model, expanded by any
/// NCS operators whose copies are not listed, in the standard orthogonal frame. An InputError if it
/// has no atoms.
ModelFile read_model(const std::filesystem::path& path);

/// Residue and chain names that the PDB format has no room for are shortened.
void write_pdb(const std::filesystem::path& path, const Model& model,
               const std::vector<std::string>& remarks = {});
/// `more` is the text of further categories. A chain with no sequence gets that of its residues.
void write_mmcif(const std::filesystem::path& path, const Model& model,
                 const std::string& more = "");

}  // namespace harker
