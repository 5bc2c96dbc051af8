#include <fmt/core.h>

#include <algorithm>

#include "harker/formats/bytes/text.h"
#include "harker/formats/images/nexus_axes.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/images/nxmx_frames.h"

namespace harker {
namespace {

// An axis that rotates by less than this over all frames, in radians, stands still.
constexpr double kMinRotation = 1e-5;
// A step between frames may miss the mean by this fraction of it. More is a skipped frame or a new
// sweep, and no longer the encoder's jitter.
constexpr double kMaxStepError = 0.5;

std::optional<double> first_number(const Hdf5Node& field) {
  const std::vector<double> values = field.numbers();
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

int pixel_count(double value) { return static_cast<int>(std::fmin(std::fmax(value, 0), 1e6)); }

// Where the NXbeam may stand, which has changed between versions of NXmx.
std::vector<Hdf5Node> beam_groups(const NxmxEntry& nxmx) {
  std::vector<Hdf5Node> groups{nxmx.instrument / "beam", nxmx.sample / "beam"};
  for (const Hdf5Node& parent : {nxmx.instrument, nxmx.sample}) {
    std::ranges::copy(parent.children_of_class("NXbeam"), std::back_inserter(groups));
  }
  return groups;
}

class NxmxHeaderReader {
 public:
  explicit NxmxHeaderReader(const std::filesystem::path& master)
      : master_(master), nxmx_(master), frames_(nxmx_), nexus_(header_.notes) {}

  SweepHeader read() {
    header_.experiment.images = {master_, true};
    read_beam();
    read_detector();
    read_scan();
    return header_;
  }

 private:
  void read_beam() {
    Beam& beam = header_.experiment.beam;
    for (const Hdf5Node& group : beam_groups(nxmx_)) {
      const auto millimetres = nexus_.length(group / "incident_wavelength", "angstrom");
      if (!millimetres) continue;
      beam.wavelength = *millimetres * 1e7;
      // The fraction polarized in the horizontal plane is (1 + Q / I) / 2.
      const auto stokes = (group / "incident_polarisation_stokes").numbers();
      if (stokes.size() >= 4 && stokes[0] > 0 && std::abs(stokes[1]) <= stokes[0]) {
        beam.polarization_fraction = (1 + stokes[1] / stokes[0]) / 2;
      }
      return;
    }
    throw InputError(master_, "it gives no incident_wavelength");
  }

  // What all modules share: the frame size, the saturation limit and the sensor.
  Panel common_panel() {
    const Hdf5Node& detector = nxmx_.detector;
    Panel panel;
    panel.width = frames_.width();
    panel.height = frames_.height();
    if (panel.width == 0) {
      panel.width =
          pixel_count(first_number(detector / "detectorSpecific/x_pixels_in_detector").value_or(0));
      panel.height =
          pixel_count(first_number(detector / "detectorSpecific/y_pixels_in_detector").value_or(0));
    }
    auto saturation = first_number(detector / "saturation_value");
    if (!saturation || *saturation <= 0) {
      saturation = first_number(detector / "detectorSpecific/countrate_correction_count_cutoff");
      header_.notes.push_back(
          saturation
              ? fmt::format("The saturation limit is the count-rate cut-off, {}.", *saturation)
              : "There is no saturation limit; only the two highest values count as overloads.");
    }
    panel.trusted_max = saturation && *saturation > 0 ? *saturation : kNoSaturationLimit;
    const std::string material = (detector / "sensor_material").text();
    panel.set_sensor(material, nexus_.length(detector / "sensor_thickness").value_or(0),
                     header_.experiment.beam.wavelength);
    if (!panel.parallax) {
      header_.notes.push_back(fmt::format(
          "The sensor ('{}') is unknown, so there is no parallax or efficiency correction.",
          material));
    }
    // A silicon or CdTe sensor is taken to count photons, with a gain of 1.
    panel.gain_is_known = panel.parallax;
    return panel;
  }

  Panel module_panel(Panel panel, const Hdf5Node& module, bool is_only_one) const {
    const auto fast = nexus_.chain(module / "fast_pixel_direction");
    const auto slow = nexus_.chain(module / "slow_pixel_direction");
    if (fast.empty() || slow.empty()) {
      throw InputError(master_, module.path() + " has no pixel directions");
    }
    panel.name = module.path();
    panel.pixel_size = {fast[0].setting, slow[0].setting};
    panel.origin = fast[0].offset;
    panel.fast = fast[0].direction;
    panel.slow = slow[0].direction;
    for (const NexusAxis& carrier : std::span(fast).subspan(1)) {
      panel.origin = carrier.move(panel.origin);
      panel.fast = carrier.rotate(panel.fast);
      panel.slow = carrier.rotate(panel.slow);
    }
    // Writers disagree on the order of data_size, so the shape of the data is preferred to it.
    if (is_only_one && panel.width > 0) return panel;
    const std::vector<double> size = (module / "data_size").numbers();
    const std::vector<double> corner = (module / "data_origin").numbers();
    if (size.size() < 2 || corner.size() != size.size()) {
      throw InputError(master_, module.path() + " has no data_size or data_origin");
    }
    panel.width = pixel_count(size.back());
    panel.height = pixel_count(size[size.size() - 2]);
    panel.frame_x = pixel_count(corner.back());
    panel.frame_y =
        pixel_count(corner[size.size() - 2] + (size.size() == 3 ? corner[0] * panel.height : 0));
    return panel;
  }

  void read_detector() {
    const Hdf5Node& detector = nxmx_.detector;
    Panel panel = common_panel();
    const std::vector<Hdf5Node> modules = detector.children_of_class("NXdetector_module");
    std::vector<Panel>& panels = header_.experiment.detector.panels;
    for (const Hdf5Node& module : modules) {
      panels.push_back(module_panel(panel, module, modules.size() == 1));
    }

    // Some writers leave the module's offset empty, which would put the beam on the first corner.
    if (panels.size() > 1 ||
        (panels.size() == 1 && std::hypot(panels[0].origin.x, panels[0].origin.y) > 0)) {
      return;
    }
    const auto size_x = nexus_.length(detector / "x_pixel_size");
    const auto size_y = nexus_.length(detector / "y_pixel_size");
    const auto distance =
        nexus_.length(detector / ((detector / "distance") ? "distance" : "detector_distance"));
    const auto centre = [&](const char* name, double pixel) {
      const Hdf5Node field = detector / name;
      const std::string units = field.text("units");
      return units.empty() || units.starts_with("pix") ? first_number(field).value_or(NAN)
                                                       : nexus_.length(field).value_or(NAN) / pixel;
    };
    if (!size_x || !size_y || !distance || !(detector / "beam_center_x")) {
      if (panels.empty()) {
        throw InputError(master_,
                         "it has neither a detector module nor a beam centre and distance");
      }
      return;
    }
    if (!panels.empty()) panel = panels[0];
    panel.pixel_size = {*size_x, *size_y};
    face_the_beam(panel, {centre("beam_center_x", *size_x), centre("beam_center_y", *size_y)},
                  std::abs(*distance));
    panels = {panel};
    header_.notes.emplace_back(
        "No module says where the detector is; it is placed by its beam centre and distance.");
  }

  // The rotation per frame in radians: the mean step between the frames' angles or, if there is
  // only one angle, the increment that is stored beside the axis.
  double width_of(const NexusAxis& axis) const {
    const std::vector<double>& values = axis.values;
    if (values.size() > 1) {
      double sum = 0;
      for (size_t i = 1; i < values.size(); ++i) {
        sum += std::remainder(values[i] - values[i - 1], 2 * kPi);
      }
      return std::abs(sum) > kMinRotation ? sum / static_cast<double>(values.size() - 1) : 0;
    }
    for (const std::string suffix : {"_end", "_increment_set", "_range_average", "_increment"}) {
      const std::vector<double> beside = nexus_.angles(axis.node / (axis.node.path() + suffix));
      if (!beside.empty()) return suffix == "_end" ? beside[0] - values[0] : beside[0];
    }
    return 0;
  }

  void require_even_steps(const NexusAxis& axis, double width) const {
    for (size_t i = 1; i < axis.values.size(); ++i) {
      const double step = std::remainder(axis.values[i] - axis.values[i - 1], 2 * kPi);
      if (step == 0 || std::abs(step - width) < kMaxStepError * std::abs(width)) continue;
      throw InputError(
          master_, fmt::format("{} jumps by {:.3f} degrees at frame {}, so this is not one sweep",
                               axis.node.path(), degrees(step), i + 1));
    }
  }

  void read_scan() {
    std::vector<NexusAxis> axes = nexus_.chain(NexusReader::depends_on(nxmx_.sample));
    std::erase_if(axes, [](const NexusAxis& axis) {
      return !axis.is_rotation || axis.direction.length() == 0;
    });
    if (const Hdf5Node omega = nxmx_.sample / "goniometer/omega";
        axes.empty() && !omega.numbers().empty()) {
      const std::vector<double> angles = nexus_.angles(omega);
      axes.push_back({{true, {1, 0, 0}, {}, angles[0]}, omega, angles});
      header_.notes.emplace_back("The rotation axis is not given; 1,0,0 is assumed.");
    }
    Experiment& experiment = header_.experiment;
    size_t count = frames_.count();
    if (!axes.empty()) {
      const NexusAxis& scanned =
          set_goniometer(axes, [&](const NexusAxis& axis) { return width_of(axis); }, experiment);
      if (experiment.scan.width != 0) require_even_steps(scanned, experiment.scan.width);
      if (scanned.values.size() > 1) {
        header_.planned_last = static_cast<int>(scanned.values.size());
      }
      if (count == 0 || (scanned.values.size() > 1 && scanned.values.size() < count)) {
        count = scanned.values.size();
      }
    }
    experiment.scan.frames = {1, static_cast<int>(std::max<size_t>(count, 1))};
  }

  std::filesystem::path master_;
  NxmxEntry nxmx_;
  NxmxFrames frames_;
  SweepHeader header_;
  NexusReader nexus_;
};

}  // namespace

bool is_nxmx(const std::filesystem::path& file) {
  const auto lock = hdf5_lock();
  const NxmxEntry nxmx(file);
  if (lower_case((nxmx.entry / "definition").text()) == "nxmx") return true;
  const auto has_wavelength = [](const Hdf5Node& beam) {
    return first_number(beam / "incident_wavelength").has_value();
  };
  const auto has = [&](const char* field) {
    return first_number(nxmx.detector / field).has_value();
  };
  return std::ranges::any_of(beam_groups(nxmx), has_wavelength) &&
         (!nxmx.detector.children_of_class("NXdetector_module").empty() ||
          ((nxmx.detector / "beam_center_x") && has("x_pixel_size") && has("y_pixel_size") &&
           (has("distance") || has("detector_distance"))));
}

SweepHeader read_nxmx_header(const std::filesystem::path& master) {
  const auto lock = hdf5_lock();
  return NxmxHeaderReader(master).read();
}

std::unique_ptr<FrameSource> open_nxmx_frames(const std::filesystem::path& master) {
  const auto lock = hdf5_lock();
  return std::make_unique<NxmxFrames>(NxmxEntry(master));
}

}  // namespace harker
