// Other programs' unmerged intensities. Faults are InputErrors.
#pragma once

#include <filesystem>

#include "harker/core/error.h"
#include "harker/crystal/known_crystal.h"
#include "harker/experiment/reflections.h"

namespace harker {

struct UnmergedFile {
  /// Their reflections need no further correction.
  std::vector<Sweep> sweeps;
  std::vector<std::string> notes;
};

/// An XDS_ASCII.HKL, an INTEGRATE.HKL, an MTZ or a SHELX HKLF 4 file, known by its content. The
/// last has its cell from what is known, or from a CELL line in it or in an .ins or .res file
/// beside it.
UnmergedFile read_unmerged(const std::filesystem::path& path, const KnownCrystal& known = {});

/// These leave to read_unmerged each reflection's spacing, ray and frames, and the scan's range
/// where the file has none.
UnmergedFile read_xds_reflections(const std::filesystem::path& path);
UnmergedFile read_unmerged_mtz(const std::filesystem::path& path);
UnmergedFile read_shelx_hkl(const std::filesystem::path& path, const KnownCrystal& known);

/// For intensities that come without a geometry. A wavelength of 0 is not known.
Experiment bare_experiment(const Cell& cell, const SpaceGroup& group, double wavelength);
/// With no estimate unless the sigma is positive.
Estimate estimate_of(double intensity, double sigma);

}  // namespace harker
