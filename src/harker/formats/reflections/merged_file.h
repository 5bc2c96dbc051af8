#pragma once

#include <filesystem>
#include <string>

#include "harker/crystal/known_crystal.h"
#include "harker/scale/merged_data.h"

namespace harker {

struct MergedFile {
  /// With amplitudes and free flags, which are made where the file has none.
  MergedData data;
  /// The columns that were read.
  std::vector<std::string> labels;
  std::vector<std::string> notes;
};

/// An MTZ, a structure-factor mmCIF or a Scalepack file, known by its content. With no labels the
/// columns are chosen by their types. What is known replaces the file's cell and group.
MergedFile read_merged(const std::filesystem::path& path,
                       const std::vector<std::string>& labels = {}, const KnownCrystal& known = {});

}  // namespace harker
