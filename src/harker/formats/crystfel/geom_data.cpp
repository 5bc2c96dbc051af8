#include "harker/formats/crystfel/geom_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/core/error.h"
#include "harker/core/statistics.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/images/header_geometry.h"

namespace harker {

std::string filled_path(const std::string& path, const std::string& groups) {
  std::string filled = path;
  size_t at = 0;
  for (const std::string_view name : split(groups, "/")) {
    at = filled.find('%', at);
    if (at == std::string::npos) break;
    filled.replace(at, 1, name);
    at += name.size();
  }
  return filled;
}

std::vector<std::string> event_groups(const Hdf5Node& root, const std::string& path) {
  std::vector<std::string> found{""};
  for (size_t at = path.find('%'); at != std::string::npos; at = path.find('%', at + 1)) {
    std::vector<std::string> longer;
    for (const std::string& groups : found) {
      for (const std::string& name :
           (root / filled_path(path.substr(0, at), groups)).child_names()) {
        longer.push_back(groups.empty() ? name : fmt::format("{}/{}", groups, name));
      }
    }
    found = std::move(longer);
  }
  std::erase_if(
      found, [&](const auto& groups) { return !(root / filled_path(path, groups)).is_dataset(); });
  return found;
}

void read_slab(const Hdf5Node& root, const std::string& path, const GeomSlab& slab, size_t event,
               const Rectangle& area, hid_t type, void* out) {
  const Hdf5Node dataset = root / path;
  const std::vector<hsize_t> shape = dataset.shape();
  const auto fail = [&](const std::string& cause) {
    throw InputError(root.file()->path(), path + " " + cause);
  };
  if (shape.empty()) fail("is absent, but the geometry file names it");
  std::vector<int> dimensions = slab.dimensions;
  if (shape.size() < dimensions.size()) std::erase(dimensions, GeomSlab::kEvent);
  if (shape.size() == 2) dimensions = {GeomSlab::kSlow, GeomSlab::kFast};
  std::vector<hsize_t> start, sides;
  bool fits = dimensions.size() == shape.size();
  for (size_t i = 0; fits && i < shape.size(); ++i) {
    const int d = dimensions[i];
    const bool is_slow = d == GeomSlab::kSlow, is_fast = d == GeomSlab::kFast;
    start.push_back(d == GeomSlab::kEvent ? event : (is_slow ? area.y0 : (is_fast ? area.x0 : d)));
    sides.push_back(is_slow ? area.height() : (is_fast ? area.width() : 1));
    fits = start[i] + sides[i] <= shape[i];
  }
  if (!fits) {
    fail(fmt::format("has the shape {}, which does not fit the geometry file or the event",
                     fmt::join(shape, " x ")));
  }
  if (!dataset.read_hyperslab(start, sides, type, out)) {
    fail(fmt::format("is damaged at event {}, or compressed in an unknown way", event));
  }
}

std::vector<double> values_at(const Hdf5Node& root, const std::string& location) {
  std::vector<double> values = (root / location).numbers();
  if (values.empty()) {
    throw InputError(root.file()->path(),
                     fmt::format("{} has no number, but the geometry file names it", location));
  }
  return values;
}

double median_value(const Hdf5Node& root, const GeomValue& value, const std::string& groups) {
  if (value.number) return *value.number;
  std::vector<double> values = values_at(root, filled_path(value.location, groups));
  std::erase_if(values, [](double v) { return !std::isfinite(v) || v == 0; });
  if (values.empty()) {
    throw InputError(root.file()->path(), value.location + " is zero or not a number");
  }
  return median(std::move(values));
}

std::vector<uint8_t> read_bad_pixels(const Hdf5Node& root, const std::string& groups, size_t event,
                                     const GeomPanel& panel, const GeomMask& mask) {
  std::vector<int64_t> bits(size_t{1} * panel.area.width() * panel.area.height());
  {
    const auto lock = hdf5_lock();
    read_slab(root, filled_path(mask.data, groups), panel.slab, event, panel.area, H5T_NATIVE_INT64,
              bits.data());
  }
  std::vector<uint8_t> is_bad(bits.size());
  std::ranges::transform(bits, is_bad.begin(),
                         [&](int64_t value) { return mask.is_bad(static_cast<uint32_t>(value)); });
  return is_bad;
}

void apply_mask_files(const CrystfelGeom& geom, Detector& detector) {
  const auto lock = hdf5_lock();
  for (size_t p = 0; p < geom.panels.size(); ++p) {
    const GeomPanel& panel = geom.panels[p];
    for (const auto& [number, mask] : panel.masks) {
      if (mask.file.empty()) continue;
      const std::vector<uint8_t> is_bad =
          read_bad_pixels(Hdf5Node(here_or_beside(mask.file, geom.path)), "", 0, panel, mask);
      mask_where(detector.panels[p],
                 [&](int x, int y) { return is_bad[size_t{1} * y * panel.area.width() + x] != 0; });
    }
  }
}

}  // namespace harker
