// The geometry that XDS.INP, XPARM.XDS and the headers of XDS's reflection files share.
#pragma once

#include "harker/crystal/known_crystal.h"
#include "harker/experiment/experiment.h"
#include "harker/formats/xds/xds_keywords.h"

namespace harker {

struct XdsGeometry {
  /// With its beam, detector and axis.
  Experiment experiment;
  /// XDS leaves the laboratory frame to the user. Ours has the beam along -z, and the detector's
  /// rows along x.
  Mat3 to_imgcif;
  std::vector<std::string> notes;
};

XdsGeometry read_xds_geometry(const XdsKeywords& keys);
Scan read_xds_scan(const XdsKeywords& keys, const FrameRange& frames);
/// Number 0 means that nothing is known, whatever the cell says.
KnownCrystal read_xds_crystal(const XdsKeywords& keys);

/// Whether the text is of an XPARM.XDS or a GXPARM.XDS, with its title line or in the older layout.
bool is_xparm(std::string_view text);
XdsGeometry read_xparm(const std::filesystem::path& path);

}  // namespace harker
