// DIALS's reflection tables, with DIALS's meaning of each column. docs/formats.md lists them.
#pragma once

#include <filesystem>
#include <vector>

#include "harker/experiment/reflections.h"
#include "harker/predict/predict.h"
#include "harker/scale/scale.h"

namespace harker {

/// These give each row to its sweep, which is one of those of the table's experiment list.
void read_spots(const std::filesystem::path& path, std::span<Sweep> sweeps);
void read_integrated(const std::filesystem::path& path, std::span<Sweep> sweeps);

/// With shoeboxes, and with indices and predictions for the sweeps that have a crystal.
void write_spots(const std::filesystem::path& path, const std::vector<Sweep>& sweeps);
/// The reflections' predictions alone.
void write_predictions(const std::filesystem::path& path, const std::vector<Sweep>& sweeps);
/// A row for each of each sweep's partials, which point into its reflections.
void write_partials(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                    const std::vector<std::vector<Partial>>& partials);
/// With the scales too, if they are given.
void write_integrated(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                      const ScaleResult* scaled = nullptr);

}  // namespace harker
