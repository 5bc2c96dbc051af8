// Other programs' unmerged intensities. Faults are InputErrors.
#pragma once

#include <filesystem>

#include "harker/core/error.h"
#include "harker/crystal/known_crystal.h"
#include "harker/experiment/reflections.h"

namespace harker {

struct UnmergedFile {
  /// The intensities are already corrected: their Lorentz and polarisation factors are 1.
  std::vector<Sweep> sweeps;
  std::vector<std::string> notes;
};

/// Reads XDS_ASCII.HKL, INTEGRATE.HKL, MTZ, SHELX HKLF 4 or a core CIF, recognised by its content.
/// HKLF 4 takes its cell from `known`, or from a CELL line in the file or in an .ins or .res file
/// beside it.
UnmergedFile read_unmerged(const std::filesystem::path& path, const KnownCrystal& known = {});

/// The readers of the single formats. They leave each reflection's d spacing, s1 and frames for
/// read_unmerged to fill in.
UnmergedFile read_xds_reflections(const std::filesystem::path& path);
UnmergedFile read_unmerged_mtz(const std::filesystem::path& path);
UnmergedFile read_shelx_hkl(const std::filesystem::path& path, const KnownCrystal& known);

/// A stand-in for intensities that come without a geometry. A wavelength of 0 means unknown.
Experiment bare_experiment(const Cell& cell, const SpaceGroup& group, double wavelength);
/// Returns an empty estimate unless the sigma is positive and both squares fit in floats.
Estimate estimate_of(double intensity, double sigma);

}  // namespace harker
