// The data that a CrystFEL geometry file points to, in HDF5 files. Hold hdf5_lock().
#pragma once

#include "harker/formats/crystfel/geom.h"
#include "harker/formats/hdf5/node.h"

namespace harker {

inline bool has_event_dimension(const GeomSlab& slab) {
  return std::ranges::count(slab.dimensions, GeomSlab::kEvent) > 0;
}

/// The path with each '%' replaced by the next of an event's group names, which are joined by '/'.
std::string filled_path(const std::string& path, const std::string& groups);

/// The events' group names for which the path leads to a dataset; one empty name if it has no '%'.
std::vector<std::string> event_groups(const Hdf5Node& root, const std::string& path);

/// Reads an area of a slab by rows, converted to the HDF5 type. A dataset without the event
/// dimension serves every event. Throws an InputError if the dataset is absent or too small.
void read_slab(const Hdf5Node& root, const std::string& path, const GeomSlab& slab, size_t event,
               const Rectangle& area, hid_t type, void* out);

/// The numbers at a location: one, or one for each event. An InputError if there are none.
std::vector<double> values_at(const Hdf5Node& root, const std::string& location);

/// The value's own number, or the median of those at its location that are finite and not zero. An
/// InputError if there is none.
double median_value(const Hdf5Node& root, const GeomValue& value, const std::string& groups = "");

/// A panel's pixels by rows: 1 where the mask marks one as bad. It takes the lock itself.
std::vector<uint8_t> read_bad_pixels(const Hdf5Node& root, const std::string& groups, size_t event,
                                     const GeomPanel& panel, const GeomMask& mask);

/// Adds the masks that have files of their own (mask_file) to each Panel::masked.
void apply_mask_files(const CrystfelGeom& geom, Detector& detector);

}  // namespace harker
