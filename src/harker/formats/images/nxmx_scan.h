#pragma once

#include "harker/formats/images/nexus_axes.h"

namespace harker {

/// Gives a header its goniometer and scan from the sample's rotation axes, which run from the
/// crystal to the base. There is a copy for each wedge: a run of frames whose angles continue, with
/// the other axes and the wavelength unchanged. `frame_count` is 0 if it is not known. Hold
/// hdf5_lock().
std::vector<SweepHeader> split_nxmx_scan(SweepHeader header, const NexusReader& nexus,
                                         std::vector<NexusAxis> axes, size_t frame_count);

}  // namespace harker
