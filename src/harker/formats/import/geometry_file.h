#pragma once

#include "harker/formats/crystfel/geom.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// A detector and a beam that replace the headers': a DIALS .expt, an XPARM.XDS or a CrystFEL
/// .geom.
class GeometryFile {
 public:
  /// Reads the file, whose format is known by its content. Faults are InputErrors.
  explicit GeometryFile(const std::filesystem::path& path);

  /// The CrystFEL geometry; null if the file is of another format.
  const CrystfelGeom* crystfel() const { return geom_ ? &*geom_ : nullptr; }
  /// Whether the file's beam has a polarization, as only an .expt file's does.
  bool states_polarization() const { return !geom_ && !is_xparm_; }

  /// Replaces the experiment's detector and beam. The saturation limit, pedestal, gain and sensor
  /// stay as the header has them where the file gives none. Returns notes for the report.
  std::vector<std::string> apply(Experiment& experiment) const;

 private:
  std::filesystem::path path_;
  std::optional<CrystfelGeom> geom_;
  Experiment given_;
  std::vector<std::string> notes_;
  bool is_xparm_ = false;
};

}  // namespace harker
