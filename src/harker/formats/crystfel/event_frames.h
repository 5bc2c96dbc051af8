// Stills in plain HDF5 and CXI files, which only a CrystFEL geometry file makes sense of.
#pragma once

#include "harker/formats/crystfel/crystfel_geom.h"
#include "harker/formats/images/image_list.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// One header, with its source, for each camera length. A file that is named without an event
/// gives all of its events. One that cannot be opened counts as an unreadable frame, unless none
/// can: that is an InputError.
std::vector<SweepHeader> read_event_headers(const std::vector<ListedImage>& images,
                                            const CrystfelGeom& geom);

}  // namespace harker
