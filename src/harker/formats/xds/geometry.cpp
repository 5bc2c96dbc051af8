#include "harker/formats/xds/geometry.h"

#include <fmt/core.h>

#include "harker/core/limits.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/xds/untrusted.h"

namespace harker {
namespace {

using Entry = XdsKeywords::Entry;

class XdsGeometryReader {
 public:
  explicit XdsGeometryReader(const XdsKeywords& keys) : keys_(keys) {
    const Vec3 z = -direction("INCIDENT_BEAM_DIRECTION", {0, 0, 1});
    const Vec3 row = direction("DIRECTION_OF_DETECTOR_X-AXIS", {1, 0, 0});
    // Rows that run nearly along the beam cannot define x.
    const Vec3 y = z.cross(row).length() > 0.1 ? z.cross(row).unit() : perpendicular(z);
    to_imgcif_ = {{y.cross(z), y, z}};
  }

  XdsGeometry read() {
    experiment_.goniometer.axis = to_imgcif_ * direction("ROTATION_AXIS", {1, 0, 0});
    if (keys_.find("ROTATION_AXIS") == nullptr) {
      header_.missing.push_back({"--axis", "it has no ROTATION_AXIS="});
    }
    read_beam();
    read_detector();
    return {header_, to_imgcif_};
  }

 private:
  Vec3 direction(const Entry& entry) const {
    const auto v = keys_.numbers(entry, 3);
    if (Vec3{v[0], v[1], v[2]}.length() == 0) throw keys_.error(entry, "is no direction");
    return Vec3{v[0], v[1], v[2]}.unit();
  }
  Vec3 direction(const std::string& keyword, const Vec3& fallback) const {
    const Entry* entry = keys_.find(keyword);
    return entry != nullptr ? direction(*entry) : fallback;
  }
  void read_beam() {
    Beam& beam = experiment_.beam;
    beam.wavelength = keys_.number_if_any("X-RAY_WAVELENGTH").value_or(0);
    set_polarization(keys_.number("FRACTION_OF_POLARIZATION").value_or(0.5), header_);
    // An unpolarized beam often has a null POLARIZATION_PLANE_NORMAL, which does not matter.
    if (keys_.find("POLARIZATION_PLANE_NORMAL") != nullptr && beam.polarization_fraction != 0.5) {
      beam.polarization_normal = to_imgcif_ * direction("POLARIZATION_PLANE_NORMAL", {0, 1, 0});
    }
    const auto air = keys_.number("AIR");
    if (air == 0) beam.medium = Medium::vacuum;
    if (air > 0) {
      header_.notes.emplace_back("AIR= is not applied: air's own attenuation is (--medium).");
    }
  }

  // The outer corner of the first pixel. `org` is ORGX and ORGY: where the normal from the crystal
  // meets the panel, in pixels that count from 1 and have whole numbers at their centres.
  static Vec3 panel_origin(const Panel& panel, const Pixels& org, double distance) {
    return panel.fast * ((0.5 - org.x) * panel.pixel_size.x) +
           panel.slow * ((0.5 - org.y) * panel.pixel_size.y) + panel.normal() * distance;
  }

  void read_detector() {
    Panel panel;
    panel.width = nearest_int(keys_.required_number("NX"));
    panel.height = nearest_int(keys_.required_number("NY"));
    panel.pixel_size =
        stated_pixel_size(keys_.number_if_any("QX"), keys_.number_if_any("QY"), header_);
    panel.fast = to_imgcif_ * direction("DIRECTION_OF_DETECTOR_X-AXIS", {1, 0, 0});
    panel.slow = to_imgcif_ * direction("DIRECTION_OF_DETECTOR_Y-AXIS", {0, 1, 0});
    const double distance = keys_.number_if_any("DETECTOR_DISTANCE").value_or(0);
    panel.origin =
        panel_origin(panel,
                     stated_beam_centre(keys_.number_if_any("ORGX"), keys_.number_if_any("ORGY"),
                                        panel, header_),
                     std::copysign(stated_distance(std::abs(distance), header_), distance));
    if (const auto lowest = keys_.number("MINIMUM_VALID_PIXEL_VALUE")) {
      panel.trusted_min = nearest_int(*lowest);
      if (*lowest > 0) {
        header_.notes.push_back(
            fmt::format("MINIMUM_VALID_PIXEL_VALUE= makes pixels under {:g} invalid; a reflection "
                        "on one counts "
                        "as an overload.",
                        *lowest));
      }
    }
    panel.trusted_max = keys_.number("OVERLOAD").value_or(kNoSaturationLimit);
    panel.pedestal = keys_.number("OFFSET").value_or(0);
    const Entry* material = keys_.find("SENSOR_MATERIAL");
    panel.set_sensor(material != nullptr ? material->value : "Si",
                     keys_.number("SENSOR_THICKNESS").value_or(0), experiment_.beam.wavelength);
    if (panel.parallax) panel.mu = keys_.number("SILICON").value_or(panel.mu);
    const Entry* detector = keys_.find("DETECTOR");
    const std::string model = detector != nullptr ? lower_case(detector->value) : "";
    panel.gain = keys_.number("GAIN").value_or(1);
    panel.gain_is_known = keys_.find("GAIN") != nullptr || model == "pilatus" || model == "eiger";
    mask_untrusted(keys_, panel);
    read_segments(panel);
  }

  // Each SEGMENT= opens a panel, which is placed in the frame of the whole detector.
  void read_segments(const Panel& whole_detector) {
    struct Segment {
      Panel panel;
      Pixels org;
      double distance = 0;
    };
    const Mat3 axes =
        Mat3::from_columns(whole_detector.fast, whole_detector.slow, whole_detector.normal());
    std::vector<Segment> segments;
    for (const Entry& entry : keys_.entries()) {
      if (entry.keyword == "SEGMENT") {
        const auto r = keys_.numbers(entry, 4);
        Panel& panel = segments.emplace_back(Segment{whole_detector}).panel;
        panel.frame_x = nearest_int(r[0]) - 1;
        panel.frame_y = nearest_int(r[2]) - 1;
        panel.width = nearest_int(r[1]) - panel.frame_x;
        panel.height = nearest_int(r[3]) - panel.frame_y;
        for (Rectangle& masked : panel.masked) {
          masked = masked.moved(-panel.frame_x, -panel.frame_y);
        }
      }
      if (segments.empty()) continue;
      Segment& last = segments.back();
      if (entry.keyword == "DIRECTION_OF_SEGMENT_X-AXIS") last.panel.fast = axes * direction(entry);
      if (entry.keyword == "DIRECTION_OF_SEGMENT_Y-AXIS") last.panel.slow = axes * direction(entry);
      if (entry.keyword == "SEGMENT_ORGX") last.org.x = keys_.numbers(entry, 1)[0];
      if (entry.keyword == "SEGMENT_ORGY") last.org.y = keys_.numbers(entry, 1)[0];
      if (entry.keyword == "SEGMENT_DISTANCE") last.distance = keys_.numbers(entry, 1)[0];
    }
    std::vector<Panel>& panels = experiment_.detector.panels;
    if (segments.empty()) panels.push_back(whole_detector);
    for (auto& [panel, org, distance] : segments) {
      panel.origin = whole_detector.origin - panel_origin(whole_detector, {0, 0}, 0) +
                     panel_origin(panel, {org.x - panel.frame_x, org.y - panel.frame_y}, distance);
      panels.push_back(panel);
    }
  }

  const XdsKeywords& keys_;
  Mat3 to_imgcif_;
  SweepHeader header_;
  Experiment& experiment_ = header_.experiment;
};

}  // namespace

XdsGeometry read_xds_input_geometry(const XdsKeywords& keys) {
  return XdsGeometryReader(keys).read();
}

XdsGeometry read_xds_geometry(const XdsKeywords& keys) {
  XdsGeometry geometry = read_xds_input_geometry(keys);
  if (!geometry.missing.empty()) throw InputError(keys.path(), geometry.missing.front().cause);
  return geometry;
}

Scan read_xds_scan(const XdsKeywords& keys, const FrameRange& frames) {
  const double width = radians(keys.number_if_any("OSCILLATION_RANGE").value_or(0));
  const double before = frames.first - keys.number("STARTING_FRAME").value_or(frames.first);
  return {frames, radians(keys.number("STARTING_ANGLE").value_or(0)) + before * width, width};
}

KnownCrystal read_xds_crystal(const XdsKeywords& keys) {
  const int number = nearest_int(keys.number("SPACE_GROUP_NUMBER").value_or(0));
  // Looked up first, so that a cell beside group 0 is not named as unapplied.
  const Entry* entry = keys.find("UNIT_CELL_CONSTANTS");
  if (number == 0) return {};
  KnownCrystal known{.group = SpaceGroup::named(std::to_string(number))};
  if (!known.group) throw keys.error(keys.required("SPACE_GROUP_NUMBER"), "is no space group");
  if (entry != nullptr) {
    const auto p = keys.numbers(*entry, 6);
    const Cell cell{p[0], p[1], p[2], p[3], p[4], p[5]};
    if (!is_possible_cell(cell)) {
      throw keys.error(*entry, fmt::format("is no cell ({})", kCellLimit));
    }
    known.cell = cell;
  }
  return known;
}

}  // namespace harker
