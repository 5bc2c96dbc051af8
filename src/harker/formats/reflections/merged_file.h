#pragma once

#include <filesystem>
#include <string>

#include "harker/crystal/known_crystal.h"
#include "harker/scale/merged_data.h"

namespace harker {

struct MergedFile {
  /// Always has amplitudes and free-R flags: they are generated where the file has none.
  MergedData data;
  /// The columns that were read.
  std::vector<std::string> labels;
  std::vector<std::string> notes;
};

/// Whether this is an MTZ without batches, a structure-factor mmCIF or a .sca file.
bool is_merged_file(const std::filesystem::path& path);

/// Reads an MTZ, structure-factor mmCIF, Scalepack or XDS_ASCII file, recognised by its content.
/// With no labels, the columns are chosen by type. A known cell or space group replaces the file's.
MergedFile read_merged(const std::filesystem::path& path,
                       const std::vector<std::string>& labels = {}, const KnownCrystal& known = {});

}  // namespace harker
