// The DECTRIS miniCBF header: lines of comment in a CBF's header_contents.
#include <fmt/core.h>

#include <map>

#include "harker/formats/bytes/text.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/images/header_geometry.h"

namespace harker {
namespace {

// The lines "# Key values units", looked up by their first word in any case.
class MiniCbfHeader {
 public:
  MiniCbfHeader(std::filesystem::path path, std::string_view text) : path_(std::move(path)) {
    for (const std::string_view line : split(text, "\r\n")) {
      if (!line.starts_with("# ")) continue;
      const std::string lower = lower_case(line.substr(2));
      const auto words = split(lower, " \t,():=");
      if (words.empty()) continue;
      lines_.try_emplace(std::string(words[0]), words.begin() + 1, words.end());
      if (words.size() > 2 && words[1] == "sensor") sensor_ = words[0];
    }
  }

  const std::string& sensor() const { return sensor_; }

  bool mentions(const std::string& key, const std::string& part) const {
    const auto line = lines_.find(lower_case(key));
    return line != lines_.end() && std::ranges::any_of(line->second, [&](const std::string& word) {
             return word.find(part) != std::string::npos;
           });
  }

  // The first number on a line, or the one with this index.
  std::optional<double> number(const std::string& key, int which = 0) const {
    const auto line = lines_.find(lower_case(key));
    if (line == lines_.end()) return std::nullopt;
    for (const std::string& word : line->second) {
      if (const auto value = parse_number(word); value && which-- == 0) return value;
    }
    return std::nullopt;
  }

  double required(const std::string& key, int which = 0) const {
    if (const auto value = number(key, which)) return *value;
    throw InputError(
        path_,
        fmt::format("its miniCBF header has no {}; describe the experiment in an XDS.INP", key));
  }

  // A length, which is in metres unless its line says mm.
  double millimetres(const std::string& key, int which = 0) const {
    return required(key, which) * (mentions(key, "mm") ? 1 : 1000);
  }

 private:
  std::filesystem::path path_;
  std::map<std::string, std::vector<std::string>> lines_;
  std::string sensor_;
};

void read_minicbf_geometry(const MiniCbfHeader& mini, SweepHeader& header) {
  Experiment& experiment = header.experiment;
  Panel& panel = experiment.detector.panels.front();
  experiment.beam.wavelength = mini.required("Wavelength");
  panel.pixel_size = {mini.millimetres("Pixel_size"), mini.millimetres("Pixel_size", 1)};
  face_the_beam(panel, {mini.required("Beam_xy"), mini.required("Beam_xy", 1)},
                mini.millimetres("Detector_distance"));
  if (const double two_theta = mini.number("Detector_2theta").value_or(0); two_theta != 0) {
    swing_detector(two_theta, header);
  }
  experiment.scan.start = radians(mini.number("Start_angle").value_or(0));
  experiment.scan.width = radians(mini.number("Angle_increment").value_or(0));

  Vec3& axis = experiment.goniometer.axis;
  if (mini.mentions("Oscillation_axis", "slow")) {
    axis = {0, mini.mentions("Oscillation_axis", "-slow") ? 1.0 : -1.0, 0};
  }
  if (mini.mentions("Oscillation_axis", "ccw")) axis = -axis;
  header.notes.push_back(fmt::format(
      "A miniCBF header does not fix the rotation axis; {:g},{:g},0 is assumed (--axis).",
      axis.x + 0.0, axis.y + 0.0));
}

}  // namespace

SweepHeader read_cbf_header(const std::filesystem::path& path, ByteSpan content) {
  const CbfBinary binary(path, content);
  const std::string_view text = as_text(content).substr(0, binary.section);
  const MiniCbfHeader mini(path, text);
  SweepHeader header;
  Experiment& experiment = header.experiment;
  experiment.scan.frames = {1, 1};
  if (const double fraction = mini.number("Polarization").value_or(0);
      fraction > 0 && fraction <= 1) {
    experiment.beam.polarization_fraction = fraction;
  }

  Panel& panel = experiment.detector.panels.emplace_back();
  panel.width = binary.width;
  panel.height = binary.height;
  // A saturated pixel holds the cut-off itself.
  panel.trusted_max = mini.number("Count_cutoff").value_or(kNoSaturationLimit + 1) - 1;
  if (text.find("_axis.vector") != std::string_view::npos) {
    experiment.beam.wavelength = mini.number("Wavelength").value_or(0);
    read_imgcif_geometry(path, text, experiment);
  } else {
    read_minicbf_geometry(mini, header);
  }
  if (mini.number(mini.sensor())) {
    panel.set_sensor(mini.sensor(), mini.millimetres(mini.sensor()), experiment.beam.wavelength);
  }
  panel.gain_is_known =
      panel.parallax || mini.mentions("Detector", "pilatus") || mini.mentions("Detector", "eiger");
  return header;
}

void write_minicbf(const std::filesystem::path& path, const Experiment& experiment, int number,
                   const Frame& frame) {
  const Panel& panel = experiment.detector.panels.front();
  std::vector<int32_t> pixels(frame.size());
  frame.visit([&]<class Pixel>(const Pixel* values) {
    for (size_t at = 0; at < pixels.size(); ++at) {
      pixels[at] =
          values[at] == std::numeric_limits<Pixel>::max() ? -1 : static_cast<int32_t>(values[at]);
    }
  });
  const std::string sensor =
      fmt::format("# {} sensor, thickness {:.6f} m\r\n",
                  panel.material == "Si" ? "Silicon" : panel.material, panel.thickness / 1000);
  write_whole(
      path,
      fmt::format(
          "###CBF: VERSION 1.5\r\n\r\ndata_frame\r\n\r\n_array_data.header_convention "
          "\"PILATUS_1.2\"\r\n"
          "_array_data.header_contents\r\n;\r\n# Detector: simulated\r\n# Pixel_size {:g} m x {:g} "
          "m\r\n{}"
          "# Exposure_period 0.1 s\r\n# Count_cutoff {:.0f} counts\r\n# Wavelength {:.6f} A\r\n"
          "# Detector_distance {:.6f} m\r\n# Beam_xy ({:.3f}, {:.3f}) pixels\r\n# Start_angle "
          "{:.4f} deg.\r\n"
          "# Angle_increment {:.4f} deg.\r\n# Polarization "
          "{:.3f}\r\n;\r\n\r\n_array_data.data\r\n;\r\n{};\r\n",
          panel.pixel_size.x / 1000, panel.pixel_size.y / 1000, panel.parallax ? sensor : "",
          panel.trusted_max + 1, experiment.beam.wavelength, panel.distance() / 1000,
          -panel.origin.x / panel.pixel_size.x, panel.origin.y / panel.pixel_size.y,
          degrees(experiment.scan.angle_at(number - 1)), degrees(experiment.scan.width),
          experiment.beam.polarization_fraction,
          cbf_binary_section(pixels, frame.width(), frame.height())));
}

}  // namespace harker
