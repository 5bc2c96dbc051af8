// The geometry that XDS.INP, XPARM.XDS and the headers of XDS's reflection files share.
#pragma once

#include "harker/formats/images/sweep_header.h"
#include "harker/formats/xds/keywords.h"

namespace harker {

/// Of the experiment, only the beam, the detector and the rotation axis are set.
struct XdsGeometry : SweepHeader {
  /// The rotation from the file's laboratory frame, which XDS leaves to the user, to the imgCIF
  /// frame with the beam along -z and the detector's rows along x.
  Mat3 to_imgcif;
};

/// For a file that XDS wrote, in which a value that is absent is an InputError.
XdsGeometry read_xds_geometry(const XdsKeywords& keys);
/// For an XDS.INP, whose absent values options may fill in.
XdsGeometry read_xds_input_geometry(const XdsKeywords& keys);
Scan read_xds_scan(const XdsKeywords& keys, const FrameRange& frames);
/// The space group and cell. SPACE_GROUP_NUMBER=0 means that neither is known, as in XDS.
KnownCrystal read_xds_crystal(const XdsKeywords& keys);

/// Whether the text is that of an XPARM.XDS or GXPARM.XDS, in the current or the older layout.
bool is_xparm(std::string_view text);
XdsGeometry read_xparm(const std::filesystem::path& path);

}  // namespace harker
