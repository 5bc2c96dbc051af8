#pragma once

#include <filesystem>

#include "harker/simulate/simulated_sweep.h"

namespace harker {

enum class SimulatedFormat : uint8_t { nxmx, cbf, merged };

/// Writes simulated data, and the truth about them. Returns the path to give to `process` or `mr`.
std::filesystem::path run_simulate(const SimulationOptions& given, SimulatedFormat format,
                                   const std::filesystem::path& folder);

}  // namespace harker
