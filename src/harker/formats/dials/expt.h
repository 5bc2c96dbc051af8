// DIALS's experiment lists (Parkhurst et al. 2014, J. Appl. Cryst. 47, 1459).
#pragma once

#include <filesystem>
#include <vector>

#include "harker/experiment/experiment.h"

namespace harker {

/// The format_version of each experiment's "harker" member, which holds what DIALS has no key for.
inline constexpr int kExptExtensionVersion = 2;

std::vector<Experiment> read_expt(const std::filesystem::path& path);
void write_expt(const std::filesystem::path& path,
                const std::vector<const Experiment*>& experiments);

}  // namespace harker
