// The data that a CrystFEL geometry file points to, in HDF5 files. Hold the lock.
#pragma once

#include "harker/formats/crystfel/crystfel_geom.h"
#include "harker/formats/hdf5/hdf5_node.h"

namespace harker {

/// With each '%' replaced by one of the group names of an event, which are joined by '/'.
std::string filled_path(const std::string& path, const std::string& groups);

/// The events' group names for which the path leads to a dataset; one empty name if it has no '%'.
std::vector<std::string> event_groups(const Hdf5Node& root, const std::string& path);

/// A slab's pixels in the area from its corner, as the HDF5 type. A dataset that lacks the event's
/// dimension serves every event. An InputError if it is absent or too small.
void read_slab(const Hdf5Node& root, const std::string& path, const GeomSlab& slab, size_t event,
               const Rectangle& area, hid_t type, void* out);

/// The numbers at a location: one, or one for each event. An InputError if there are none.
std::vector<double> values_at(const Hdf5Node& root, const std::string& location);

/// The value's own number, or the median of those at its location that are finite and not zero. An
/// InputError if there is none.
double usual_value(const Hdf5Node& root, const GeomValue& value, const std::string& groups = "");

/// Masks what the masks in files of their own mark as bad.
void apply_mask_files(const CrystfelGeom& geom, Detector& detector);

}  // namespace harker
