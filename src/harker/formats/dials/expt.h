// DIALS's experiment lists (Parkhurst et al. 2014, J. Appl. Cryst. 47, 1459).
#pragma once

#include <filesystem>
#include <vector>

#include "harker/experiment/experiment.h"

namespace harker {

/// The format_version of each experiment's "harker" member, which holds what DIALS has no key for.
inline constexpr int kExptExtensionVersion = 2;

/// Adds a note for each part of the models that Harker has no place for.
std::vector<Experiment> read_expt(const std::filesystem::path& path,
                                  std::vector<std::string>* notes = nullptr);
/// Likewise from a file's text.
std::vector<Experiment> parse_expt(const std::filesystem::path& path, std::string_view text,
                                   std::vector<std::string>* notes = nullptr);
/// For each experiment of the file, the change from the indices in its .refl files to those of the
/// crystal that read_expt gives. They differ if the file's setting is not a tabulated one.
std::vector<BasisChange> read_expt_reindexing(const std::filesystem::path& path);
std::string expt_text(const std::vector<const Experiment*>& experiments);
void write_expt(const std::filesystem::path& path,
                const std::vector<const Experiment*>& experiments);

}  // namespace harker
