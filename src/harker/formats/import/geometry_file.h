#pragma once

#include "harker/formats/crystfel/crystfel_geom.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// A detector and a beam that replace the headers': a DIALS .expt, an XPARM.XDS or a CrystFEL
/// .geom.
class GeometryFile {
 public:
  /// Known by its content. Faults are InputErrors.
  explicit GeometryFile(const std::filesystem::path& path);

  /// Null for the others.
  const CrystfelGeom* crystfel() const { return geom_ ? &*geom_ : nullptr; }
  /// What the file does not say of the sensor stays as the header has it. Returns sentences on what
  /// was assumed.
  std::vector<std::string> apply(Experiment& experiment) const;

 private:
  std::filesystem::path path_;
  std::optional<CrystfelGeom> geom_;
  Experiment given_;
  bool is_xparm_ = false;
};

}  // namespace harker
