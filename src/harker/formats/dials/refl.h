// DIALS's reflection tables, with DIALS's meaning of each column. docs/formats.md lists them.
#pragma once

#include <filesystem>
#include <vector>

#include "harker/experiment/reflections.h"
#include "harker/predict/predict.h"
#include "harker/scale/scale.h"

namespace harker {

/// The readers append each row to its sweep. The sweeps must be those of the table's .expt file.
void read_spots(const std::filesystem::path& path, std::span<Sweep> sweeps);
void read_integrated(const std::filesystem::path& path, std::span<Sweep> sweeps);

/// Writes strong spots with their shoeboxes, and with indices and predictions if a sweep is
/// indexed.
void write_spots(const std::filesystem::path& path, const std::vector<Sweep>& sweeps);
/// Writes only the predictions of the reflections.
void write_predictions(const std::filesystem::path& path, const std::vector<Sweep>& sweeps);
/// Writes a row for each frame's part of each reflection. `partials` has one list for each sweep.
void write_partials(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                    const std::vector<std::vector<Partial>>& partials);
/// Writes summation and profile-fitted intensities, and the scale factors if `scaled` is given.
void write_integrated(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                      const ScaleResult* scaled = nullptr);

}  // namespace harker
