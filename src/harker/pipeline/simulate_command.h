#pragma once

#include <filesystem>

#include "harker/simulate/simulated_sweep.h"

namespace harker {

enum class SimulatedFormat : uint8_t { nxmx, cbf, merged };

/// Writes simulated data, and the truth about them. Returns the path to give to `process` or `mr`.
std::filesystem::path run_simulate(const SimulationOptions& given, SimulatedFormat format,
                                   const std::filesystem::path& folder);

/// Invents the structure, if the options ask for one, and writes it and a search model.
SimulationOptions with_structure(SimulationOptions options, bool is_merged,
                                 const std::filesystem::path& folder);
/// Writes truth.mtz.
void write_truth(const SimulatedSweep& sweep, const SimulationOptions& options,
                 const std::filesystem::path& folder);

}  // namespace harker
