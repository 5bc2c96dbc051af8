#include "harker/formats/xds_inp.h"

#include <fmt/core.h>

#include "harker/formats/file_io.h"
#include "harker/formats/frame_template.h"
#include "harker/formats/text.h"
#include "harker/formats/xds_keywords.h"

namespace harker {
namespace {

namespace fs = std::filesystem;
using Entry = XdsKeywords::Entry;

int whole(double value) { return static_cast<int>(std::clamp(std::round(value), -1e9, 1e9)); }

class XdsReader {
 public:
  explicit XdsReader(const fs::path& path) : path_(path), keys_(path) {
    // XDS leaves the laboratory frame to the user. Ours has the beam along -z, and the detector's
    // rows along x.
    const Vec3 z = -direction("INCIDENT_BEAM_DIRECTION", {0, 0, 1});
    const Vec3 row = direction("DIRECTION_OF_DETECTOR_X-AXIS", {1, 0, 0});
    const Vec3 y = z.cross(row).length() > 0.1 ? z.cross(row).unit() : perpendicular(z);
    to_imgcif_ = {{y.cross(z), y, z}};
  }

  SweepHeader read() {
    read_frames();
    read_beam();
    read_detector();
    read_known();
    return header_;
  }

 private:
  Vec3 direction(const Entry& entry) const {
    const auto v = keys_.numbers(entry, 3);
    if (Vec3{v[0], v[1], v[2]}.length() == 0) throw keys_.error(entry, "is no direction");
    return Vec3{v[0], v[1], v[2]}.unit();
  }
  Vec3 direction(const std::string& keyword, const Vec3& usual) const {
    const Entry* entry = keys_.find(keyword);
    return entry != nullptr ? direction(*entry) : usual;
  }
  FrameRange range(const Entry& entry) const {
    const auto ends = keys_.numbers(entry, 2);
    if (ends[0] < 0 || ends[1] < ends[0] || ends[1] > 1e7) {
      throw keys_.error(entry, "is no range of frames");
    }
    return {whole(ends[0]), whole(ends[1])};
  }

  // The name may be followed by a format and an access mode, and may itself hold spaces.
  fs::path template_path(const Entry& entry) const {
    std::string name =
        entry.value.substr(0, entry.value.find_first_of(" \t", entry.value.rfind('?')));
    std::erase_if(name, [](char c) { return c == '"'; });
    std::ranges::replace(name, '\\', '/');
    return fs::absolute(path_).parent_path() / name;
  }

  void read_frames() {
    Experiment& experiment = header_.experiment;
    const Entry& entry = keys_.required("NAME_TEMPLATE_OF_DATA_FRAMES");
    const fs::path named = template_path(entry);
    const FrameTemplate names(named);
    const Entry* data_range = keys_.find("DATA_RANGE");
    if (std::string text = named.string(); named.extension() == ".h5") {
      if (const size_t marks = text.rfind("??????"); marks != std::string::npos) {
        text.replace(marks, 6, "master");
      }
      experiment.images = {maybe_compressed(text), true};
      experiment.scan.frames = range(keys_.required("DATA_RANGE"));
    } else {
      const std::vector<int> numbers = names.numbers_on_disk();
      if (numbers.empty()) {
        throw keys_.error(entry, "no such frames exist: " + named.lexically_normal().string());
      }
      experiment.images.path = names.pattern_like(numbers[0]);
      experiment.scan.frames =
          data_range != nullptr ? range(*data_range) : FrameRange{numbers.front(), numbers.back()};
    }
    Scan& scan = experiment.scan;
    scan.width = radians(keys_.required_number("OSCILLATION_RANGE"));
    scan.start = radians(keys_.number("STARTING_ANGLE").value_or(0)) +
                 (scan.frames.first - keys_.number("STARTING_FRAME").value_or(scan.frames.first)) *
                     scan.width;
    for (const Entry& other : keys_.entries()) {
      if (other.keyword == "EXCLUDE_DATA_RANGE") scan.excluded.push_back(range(other));
    }
    experiment.goniometer.axis = to_imgcif_ * direction(keys_.required("ROTATION_AXIS"));
  }

  void read_beam() {
    Beam& beam = header_.experiment.beam;
    beam.wavelength = keys_.required_number("X-RAY_WAVELENGTH");
    beam.polarization_fraction = keys_.number("FRACTION_OF_POLARIZATION").value_or(0.5);
    beam.polarization_normal = to_imgcif_ * direction("POLARIZATION_PLANE_NORMAL", {0, 1, 0});
    if (keys_.number("AIR") == 0) beam.medium = Medium::vacuum;
  }

  // XDS counts pixels from 1, with whole numbers at their centres, and gives the foot of the
  // normal.
  static Vec3 corner(const Panel& panel, const Pixels& foot, double distance) {
    return panel.fast * ((0.5 - foot.x) * panel.pixel_size.x) +
           panel.slow * ((0.5 - foot.y) * panel.pixel_size.y) + panel.normal() * distance;
  }

  void read_detector() {
    Panel panel;
    panel.width = whole(keys_.required_number("NX"));
    panel.height = whole(keys_.required_number("NY"));
    panel.pixel_size = {keys_.required_number("QX"), keys_.required_number("QY")};
    panel.fast = to_imgcif_ * direction("DIRECTION_OF_DETECTOR_X-AXIS", {1, 0, 0});
    panel.slow = to_imgcif_ * direction("DIRECTION_OF_DETECTOR_Y-AXIS", {0, 1, 0});
    panel.origin = corner(panel, {keys_.required_number("ORGX"), keys_.required_number("ORGY")},
                          keys_.required_number("DETECTOR_DISTANCE"));
    panel.trusted_max = keys_.number("OVERLOAD").value_or(2147483645);
    panel.pedestal = keys_.number("OFFSET").value_or(0);
    const Entry* material = keys_.find("SENSOR_MATERIAL");
    panel.set_sensor(material != nullptr ? material->value : "Si",
                     keys_.number("SENSOR_THICKNESS").value_or(0),
                     header_.experiment.beam.wavelength);
    if (panel.parallax) panel.mu = keys_.number("SILICON").value_or(panel.mu);
    const Entry* detector = keys_.find("DETECTOR");
    const std::string model = detector != nullptr ? lower_case(detector->value) : "";
    panel.gain = keys_.number("GAIN").value_or(1);
    panel.gain_is_known = keys_.find("GAIN") != nullptr || model == "pilatus" || model == "eiger";
    for (const Entry& entry : keys_.entries()) read_untrusted(entry, panel);
    read_segments(panel);
  }

  void read_untrusted(const Entry& entry, Panel& panel) {
    if (entry.keyword == "UNTRUSTED_RECTANGLE") {
      // The bounds themselves are trusted.
      const auto r = keys_.numbers(entry, 4);
      panel.masked.push_back({whole(r[0]), whole(r[2]), whole(r[1]) - 1, whole(r[3]) - 1});
    } else if (entry.keyword == "UNTRUSTED_ELLIPSE") {
      const auto r = keys_.numbers(entry, 4);
      for (int y = std::max(whole(r[2]), 1); y < std::min({whole(r[3]), panel.height + 1, 65536});
           ++y) {
        const double half =
            (r[1] - r[0]) / 2 *
            std::sqrt(std::fmax(1 - square((2 * y - r[2] - r[3]) / (r[3] - r[2])), 0));
        const double middle = (r[0] + r[1]) / 2;
        panel.masked.push_back({whole(middle - half) - 1, y - 1, whole(middle + half), y});
      }
    } else if (entry.keyword == "UNTRUSTED_QUADRILATERAL" || entry.keyword.ends_with("-GEO_CORR")) {
      header_.notes.push_back(
          fmt::format("{}= on line {} is not applied.", entry.keyword, entry.line));
    }
  }

  // Each SEGMENT= opens a panel, which is placed in the frame of the whole detector.
  void read_segments(const Panel& whole_detector) {
    struct Segment {
      Panel panel;
      Pixels foot;
      double distance = 0;
    };
    const Mat3 axes =
        Mat3::from_columns(whole_detector.fast, whole_detector.slow, whole_detector.normal());
    std::vector<Segment> segments;
    for (const Entry& entry : keys_.entries()) {
      if (entry.keyword == "SEGMENT") {
        const auto r = keys_.numbers(entry, 4);
        Panel& panel = segments.emplace_back(Segment{whole_detector}).panel;
        panel.frame_x = whole(r[0]) - 1;
        panel.frame_y = whole(r[2]) - 1;
        panel.width = whole(r[1]) - panel.frame_x;
        panel.height = whole(r[3]) - panel.frame_y;
        for (Rectangle& masked : panel.masked) {
          masked = masked.moved(-panel.frame_x, -panel.frame_y);
        }
      }
      if (segments.empty()) continue;
      Segment& last = segments.back();
      if (entry.keyword == "DIRECTION_OF_SEGMENT_X-AXIS") last.panel.fast = axes * direction(entry);
      if (entry.keyword == "DIRECTION_OF_SEGMENT_Y-AXIS") last.panel.slow = axes * direction(entry);
      if (entry.keyword == "SEGMENT_ORGX") last.foot.x = keys_.numbers(entry, 1)[0];
      if (entry.keyword == "SEGMENT_ORGY") last.foot.y = keys_.numbers(entry, 1)[0];
      if (entry.keyword == "SEGMENT_DISTANCE") last.distance = keys_.numbers(entry, 1)[0];
    }
    std::vector<Panel>& panels = header_.experiment.detector.panels;
    if (segments.empty()) panels.push_back(whole_detector);
    for (auto& [panel, foot, distance] : segments) {
      panel.origin = whole_detector.origin - corner(whole_detector, {0, 0}, 0) +
                     corner(panel, {foot.x - panel.frame_x, foot.y - panel.frame_y}, distance);
      panels.push_back(panel);
    }
  }

  void read_known() {
    if (const Entry* limits = keys_.find("INCLUDE_RESOLUTION_RANGE")) {
      const auto d = keys_.numbers(*limits, 2);
      if (std::min(d[0], d[1]) > 0) header_.d_min = std::min(d[0], d[1]);
      if (std::max(d[0], d[1]) > 0) header_.d_max = std::max(d[0], d[1]);
      header_.notes.push_back(
          fmt::format("The resolution range {} is taken from the XDS.INP.", limits->value));
    }
    // Number 0 means that nothing is known, whatever the cell says.
    const int number = whole(keys_.number("SPACE_GROUP_NUMBER").value_or(0));
    if (number == 0) return;
    header_.known.group = SpaceGroup::named(std::to_string(number));
    if (!header_.known.group) {
      throw keys_.error(keys_.required("SPACE_GROUP_NUMBER"), "is no space group");
    }
    if (const Entry* entry = keys_.find("UNIT_CELL_CONSTANTS")) {
      const auto p = keys_.numbers(*entry, 6);
      const Cell cell{p[0], p[1], p[2], p[3], p[4], p[5]};
      if (!cell.is_valid()) throw keys_.error(*entry, "is no cell");
      header_.known.cell = cell;
    }
    header_.notes.push_back(fmt::format(
        "Space group {} is taken from the XDS.INP, with any cell given there.", number));
  }

  fs::path path_;
  XdsKeywords keys_;
  Mat3 to_imgcif_;
  SweepHeader header_;
};

}  // namespace

SweepHeader read_xds_inp(const fs::path& path) { return XdsReader(path).read(); }

}  // namespace harker
