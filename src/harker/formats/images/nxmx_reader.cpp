#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harker/core/statistics.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/images/nexus_axes.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/images/nxmx_frames.h"
#include "harker/formats/images/nxmx_scan.h"

namespace harker {
namespace {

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

  std::vector<SweepHeader> read() {
    header_.experiment.images = {master_, true};
    header_.on_disk = frames_.on_disk();
    read_beam();
    read_detector();
    note_unapplied_corrections();
    std::vector<NexusAxis> axes = rotation_axes();
    return split_nxmx_scan(header_, nexus_, std::move(axes), frames_.count());
  }

 private:
  // Several wavelengths are a spectrum if they have weights, and otherwise one for each frame.
  void read_wavelengths(const Hdf5Node& group, std::vector<double> values) {
    Experiment& experiment = header_.experiment;
    for (double& value : values) value *= 1e7;
    std::vector<double> weights = (group / "incident_wavelength_weights").numbers();
    if (weights.empty()) weights = (group / "incident_wavelength_weight").numbers();
    if (weights.size() == values.size() && values.size() > 1) {
      std::array<double, 3> sums{};
      for (size_t i = 0; i < values.size(); ++i) {
        for (int power = 0; power < 3; ++power) {
          sums[power] += weights[i] * std::pow(values[i], power);
        }
      }
      experiment.beam.wavelength = sums[1] / sums[0];
      experiment.beam.bandwidth = std::sqrt(std::fmax(sums[2] * sums[0] / square(sums[1]) - 1, 0));
      header_.notes.emplace_back("The beam's spectrum is taken as its mean and its bandwidth.");
      return;
    }
    const auto is_impossible = [](double v) { return std::isnan(v) || v <= 0 || v >= 100; };
    std::vector<double> real = values;
    std::erase_if(real, is_impossible);
    experiment.beam.wavelength = real.empty() ? values[0] : median(real);
    if (real.empty() || std::ranges::min(real) == std::ranges::max(real)) return;
    if (values.size() < frames_.count() || (group / "incident_wavelength").shape().size() > 1) {
      header_.notes.emplace_back(
          "The wavelengths are not one for each frame; their median is used.");
      return;
    }
    std::ranges::replace_if(values, is_impossible, experiment.beam.wavelength);
    experiment.frame_wavelengths = std::make_shared<const std::vector<double>>(std::move(values));
  }

  // In millimetres. If they cannot be read, the user's option may still replace them.
  std::vector<double> stated_wavelengths(const Hdf5Node& group) {
    std::vector<double> values;
    try {
      values = nexus_.lengths(group / "incident_wavelength", "angstrom");
    } catch (const InputError&) {
      header_.missing.push_back(
          {"--wavelength", fmt::format("its wavelength has the unknown units '{}'",
                                       (group / "incident_wavelength").text("units"))});
    }
    const Hdf5Node energy = group / "incident_energy";
    const std::string units = lower_case(energy.text("units"));
    if (!values.empty() || header_.lacks("--wavelength") || (units != "ev" && units != "kev")) {
      return values;
    }
    for (const double value : energy.numbers()) {
      values.push_back(1e-7 * kHcEvAngstrom / (units == "ev" ? value : 1000 * value));
    }
    header_.notes.emplace_back(
        "The wavelength is that of X-rays of incident_energy (--wavelength).");
    return values;
  }

  void read_beam() {
    header_.experiment.beam.wavelength = 0;
    for (const Hdf5Node& group : beam_groups(nxmx_)) {
      std::vector<double> values = stated_wavelengths(group);
      if (values.empty()) continue;
      read_wavelengths(group, std::move(values));
      if (first_number(group / "incident_wavelength_spread") > 0) {
        header_.notes.emplace_back(
            "The master's incident_wavelength_spread is not applied (--bandwidth).");
      }
      for (const char* name : {"incident_polarization_stokes", "incident_polarisation_stokes"}) {
        // The fraction polarized in the horizontal plane is (1 + Q / I) / 2.
        const auto stokes = (group / name).numbers();
        if (stokes.size() >= 4 && stokes[0] > 0) {
          set_polarization((1 + stokes[1] / stokes[0]) / 2, header_);
        }
      }
      return;
    }
  }

  void note_unapplied_corrections() {
    if (nxmx_.channel && nxmx_.channels.size() > 1) {
      header_.notes.push_back(fmt::format("Of the channels {}, only {} is read.",
                                          fmt::join(nxmx_.channels, ", "),
                                          nxmx_.channels[*nxmx_.channel]));
    }
    for (const auto& [table, flag] :
         {std::pair{"flatfield", "flatfield_applied"},
          {"flatfield", "flatfield_correction_applied"},
          {"countrate_correction_lookup_table", "countrate_correction_applied"},
          {"angular_calibration", "angular_calibration_applied"}}) {
      if (!nxmx_.detector_field(table) || first_number(nxmx_.detector_field(flag)) != 0) continue;
      header_.notes.push_back(
          fmt::format("The master's {} is not applied, here or by the detector.", table));
    }
    for (const Hdf5Node& group : {nxmx_.detector, nxmx_.detector / "detectorSpecific"}) {
      if (!group.link_target("pixel_mask") || nxmx_.detector_field("pixel_mask")) continue;
      header_.notes.emplace_back(
          "The pixel_mask is in a file that is absent, and is not applied (--mask).");
    }
    if (first_number(nxmx_.sample / "unit_cell") > 0) {
      header_.notes.emplace_back("The master's unit_cell is not applied (--cell).");
    }
    if (const size_t count = nxmx_.root.children_of_class("NXentry").size(); count > 1) {
      header_.notes.push_back(
          fmt::format("Of the master's {} entries, only {} is read.", count, nxmx_.entry.path()));
    }
    if (const size_t count = nxmx_.instrument.children_of_class("NXdetector").size(); count > 1) {
      header_.notes.push_back(fmt::format("Of the master's {} detectors, only {} is read.", count,
                                          nxmx_.detector.path()));
    }
  }

  void read_valid_range(Panel& panel) {
    const auto saturation = nxmx_.saturation();
    if (!saturation) {
      header_.notes.emplace_back(
          "There is no saturation limit; only the two highest values count as overloads.");
    } else if (saturation != first_number(nxmx_.detector_field("saturation_value"))) {
      header_.notes.push_back(
          fmt::format("The saturation limit is the count-rate cut-off, {}.", *saturation));
    }
    // Where the scaling varies, the reader applies the limit before it.
    const NxmxScaling& scaling = frames_.scaling();
    panel.trusted_max = saturation && scaling.is_uniform() ? *saturation : kNoSaturationLimit;
    if (const auto lowest = first_number(nxmx_.detector_field("underload_value"));
        lowest && *lowest < 1e9) {
      panel.trusted_min = static_cast<int>(std::ceil(std::max(*lowest, -1e9)));
    }
    panel.gain = 1 / scaling.factor();
    panel.pedestal = 0 - scaling.offset();
  }

  // What all modules share: the frame size, the valid range and the sensor.
  Panel common_panel() {
    const Hdf5Node& detector = nxmx_.detector;
    Panel panel{.width = frames_.width(), .height = frames_.height()};
    if (panel.width == 0) {
      panel.width =
          pixel_count(first_number(nxmx_.detector_field("x_pixels_in_detector")).value_or(0));
      panel.height =
          pixel_count(first_number(nxmx_.detector_field("y_pixels_in_detector")).value_or(0));
    }
    read_valid_range(panel);
    const std::string material = (detector / "sensor_material").text();
    panel.set_sensor(material, nexus_.length(detector / "sensor_thickness").value_or(0),
                     header_.experiment.beam.wavelength);
    if (!panel.parallax) {
      header_.notes.push_back(fmt::format(
          "The sensor ('{}') is unknown, so there is no parallax or efficiency correction.",
          material));
    }
    // The counts of a silicon or CdTe sensor are taken to be photons.
    panel.gain_is_known = panel.parallax;
    return panel;
  }

  Panel module_panel(Panel panel, const Hdf5Node& module, bool is_only_one) {
    const auto fast = nexus_.chain(module / "fast_pixel_direction");
    const auto slow = nexus_.chain(module / "slow_pixel_direction");
    if (fast.empty() || slow.empty()) {
      throw InputError(master_, module.path() + " has no pixel directions");
    }
    panel.name = module.path();
    panel.pixel_size = stated_pixel_size(fast[0].setting, slow[0].setting, header_);
    panel.origin = fast[0].offset;
    panel.fast = fast[0].direction;
    panel.slow = slow[0].direction;
    for (const NexusAxis& carrier : std::span(fast).subspan(1)) {
      panel.origin = carrier.move(panel.origin);
      panel.fast = carrier.rotate(panel.fast);
      panel.slow = carrier.rotate(panel.slow);
      const auto [low, high] = std::ranges::minmax(carrier.values);
      if (high - low < (carrier.is_rotation ? radians(0.01) : 0.02)) continue;
      header_.notes.push_back(fmt::format(
          "{} changes between frames, but only its first value is applied.", carrier.node.path()));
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

  // The detector's own fields repeat what its module says, and one of the two may be stale.
  void note_other_beam_centre() {
    constexpr double kSameCentre = 2;  // pixels
    const Hdf5Node x = nxmx_.detector / "beam_center_x", y = nxmx_.detector / "beam_center_y";
    const Pixels stated{first_number(x).value_or(NAN), first_number(y).value_or(NAN)};
    const auto own = header_.experiment.beam_centre();
    if (!own || !x.text("units").starts_with("pix")) return;
    if (std::hypot(stated.x - own->x, stated.y - own->y) > kSameCentre) {
      header_.notes.push_back(fmt::format(
          "The master's beam centre, {:.1f},{:.1f}, is not applied: its module puts the beam at "
          "{:.1f},{:.1f} (--beam).",
          stated.x, stated.y, own->x, own->y));
    }
  }

  void read_detector() {
    const Hdf5Node& detector = nxmx_.detector;
    Panel panel = common_panel();
    const std::vector<Hdf5Node> modules = detector.children_of_class("NXdetector_module");
    std::vector<Panel>& panels = header_.experiment.detector.panels;
    for (const Hdf5Node& module : modules) {
      panels.push_back(module_panel(panel, module, modules.size() == 1));
    }

    if (panels.size() > 1) return;
    // Some writers leave the module's offset empty, which would put the beam on the first corner.
    if (panels.size() == 1 && std::hypot(panels[0].origin.x, panels[0].origin.y) > 0) {
      note_other_beam_centre();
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
    if (!panels.empty() && (!size_x || !size_y || !distance || !(detector / "beam_center_x"))) {
      return;
    }
    if (!panels.empty()) panel = panels[0];
    panel.pixel_size = stated_pixel_size(size_x, size_y, header_);
    const Pixels beam_centre =
        stated_beam_centre(centre("beam_center_x", size_x.value_or(NAN)),
                           centre("beam_center_y", size_y.value_or(NAN)), panel, header_);
    face_the_beam(panel, beam_centre, stated_distance(std::abs(distance.value_or(0)), header_));
    panels = {panel};
    header_.notes.emplace_back(
        "No module says where the detector is; it is placed by its beam centre and distance.");
  }

  std::vector<NexusAxis> rotation_axes() {
    std::vector<NexusAxis> axes = nexus_.chain(NexusReader::depends_on(nxmx_.sample));
    std::erase_if(axes, [](const NexusAxis& axis) {
      return !axis.is_rotation || (axis.direction.length() == 0 &&
                                   std::ranges::min(axis.values) == std::ranges::max(axis.values));
    });
    if (const Hdf5Node omega = nxmx_.sample / "goniometer/omega";
        axes.empty() && !omega.numbers().empty()) {
      const std::vector<double> angles = nexus_.angles(omega);
      axes.push_back({{true, {}, {}, angles[0]}, omega, angles});
    }
    for (NexusAxis& axis : axes) {
      if (!(axis.direction.length() > 0)) {
        axis.direction = {1, 0, 0};
        header_.notes.emplace_back("The rotation axis is not given; 1,0,0 is assumed (--axis).");
      }
      // The angles of frames that were never collected may be NaN.
      std::vector<double>& angles = axis.values;
      angles.erase(std::ranges::find_if(angles, [](double a) { return !std::isfinite(a); }),
                   angles.end());
      if (!angles.empty()) continue;
      angles = {0};
      header_.notes.push_back(
          fmt::format("{} is not a number, and is taken as 0 (--oscillation).", axis.node.path()));
    }
    if (axes.empty()) {
      header_.notes.emplace_back(
          "The master has no goniometer, so the frames are taken as stills (--oscillation).");
    }
    return axes;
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

std::vector<SweepHeader> read_nxmx_header(const std::filesystem::path& master) {
  const auto lock = hdf5_lock();
  return NxmxHeaderReader(master).read();
}

std::vector<NxmxAddress> locate_nxmx_frames(const std::filesystem::path& master) {
  const auto lock = hdf5_lock();
  return NxmxFrames(NxmxEntry(master)).locations();
}

std::unique_ptr<StoredFrames> open_nxmx_frames(const std::filesystem::path& master) {
  const auto lock = hdf5_lock();
  return std::make_unique<NxmxFrames>(NxmxEntry(master));
}

}  // namespace harker
