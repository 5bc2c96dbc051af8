// The reflection files that Harker writes: MTZ, mmCIF, XDS_ASCII and SHELX HKLF 4.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "harker/experiment/still_source.h"
#include "harker/model/maps.h"
#include "harker/molecule/intensities.h"
#include "harker/phasing/sad.h"
#include "harker/scale/merge.h"
#include "harker/scale/merged_data.h"
#include "harker/scale/merging_statistics.h"
#include "harker/scale/scale.h"
#include "harker/scale/twin_components.h"
#include "harker/stills/merge_stills.h"

namespace harker {

/// Each of the parts, which have only some of the reflections, is a further data set. The labels of
/// the first end in _w1, and so on.
void write_merged_mtz(const std::filesystem::path& path, const SpaceGroup& group, const Cell& cell,
                      double wavelength, std::span<const MergedReflection> reflections,
                      std::span<const MergedData* const> parts = {});
/// Writes only F, SIGF and the free flags.
void write_amplitudes_mtz(const std::filesystem::path& path, const MergedData& data);

/// Writes the observations, the model's structure factors and the map coefficients, in the order of
/// the data's rows.
void write_maps_mtz(const std::filesystem::path& path, const MergedData& data,
                    const Observed& observed, const MapCoefficients& terms);

/// Writes the experimental and the modified phases, each with Hendrickson-Lattman coefficients.
void write_phases_mtz(const std::filesystem::path& path, const MergedData& data,
                      const SadResult& phased);

/// Writes the scaled observations to d_min, with systematic absences and without outliers. Batch
/// numbers count the frames from 1, on through all sweeps.
void write_unmerged_mtz(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                        const ScaleResult& scaled, double d_min);

/// Writes the scaled partial observations of stills to d_min, with one batch for each crystal.
void write_partials_mtz(const std::filesystem::path& path, std::span<const StillSet> sets,
                        std::span<const StillCrystal> crystals,
                        std::span<const ScaledPartial> partials, const Uniques& uniques,
                        double d_min);

/// Writes merged data and their statistics as PDBx/mmCIF, for deposition.
void write_merged_cif(const std::filesystem::path& path, const MergedData& data,
                      const MergingStatistics& statistics);

/// Writes XDS_ASCII.HKL: as CORRECT does for one sweep with a geometry, and otherwise as XSCALE
/// does. An outlier has a negative sigma.
void write_xds_ascii(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                     const ScaleResult& scaled, double d_min);
/// Whether the path holds another program's file, which must not be overwritten.
bool is_foreign_xds_ascii(const std::filesystem::path& path);

/// Writes the scaled observations to d_min in SHELX's HKLF 4 format, with systematic absences and
/// without outliers. They are rescaled to fit the columns, and the batch number is the sweep's.
void write_shelx_hkl(const std::filesystem::path& path, const ScaleResult& scaled, double d_min);
/// Writes a twin's observations as HKLF 5, in which each component keeps its own strength. A
/// composite reflection has a row for each of its parts.
void write_shelx_hklf5(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                       const ScaleResult& scaled, const TwinComponents& twin, double d_min);
/// Writes merged I(+) and I(-) as HKLF 4. This is for stills, whose observations are all partials.
void write_shelx_hkl(const std::filesystem::path& path, const MergedData& data);

/// Writes the intensities that a small molecule was refined against, times hklf4_scale().
void write_shelx_hkl(const std::filesystem::path& path, const MoleculeData& data);
double hklf4_scale(const MoleculeData& data);

/// The PDBx categories reflns and reflns_shell, for the entry of this id.
std::string merging_cif(const MergingStatistics& statistics, const std::string& entry);

}  // namespace harker
