// The DECTRIS miniCBF header: lines of comment in a CBF's header_contents.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "harker/formats/bytes/text.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/images/tiled_detectors.h"

namespace harker {
namespace {

// A comma between digits is a decimal one, except for the one that parts the beam's coordinates.
std::string with_decimal_points(std::string line) {
  if (line.starts_with("beam_xy") && std::ranges::count(line, ',') == 1) return line;
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (size_t i = 1; i + 1 < line.size(); ++i) {
    if (line[i] == ',' && is_digit(line[i - 1]) && is_digit(line[i + 1])) line[i] = '.';
  }
  return line;
}

// The lines "# Key values units", looked up by their first word in any case.
class MiniCbfHeader {
 public:
  explicit MiniCbfHeader(std::string_view text) {
    for (const std::string_view line : split(text, "\r\n")) {
      if (!line.starts_with("# ")) continue;
      const std::string lower = with_decimal_points(lower_case(line.substr(2)));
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

  // A length, which is in metres unless its line has another unit.
  std::optional<double> millimetres(const std::string& key, int which = 0) const {
    const auto value = number(key, which);
    if (!value) return value;
    for (const auto& [unit, size] : {std::pair{"mm", 1.0}, {"cm", 10.0}, {"um", 1e-3}}) {
      if (mentions(key, unit)) return *value * size;
    }
    return *value * 1000;
  }

 private:
  std::map<std::string, std::vector<std::string>> lines_;
  std::string sensor_;
};

// A miniCBF header names further axes, but not their directions.
void note_unapplied_axes(const MiniCbfHeader& mini, SweepHeader& header) {
  std::vector<std::string> settings;
  for (const char* key : {"Kappa", "Chi", "Detector_Voffset"}) {
    // DECTRIS writes 9999 for an axis that the goniometer does not have.
    if (const double value = mini.number(key).value_or(0); value != 0 && std::abs(value) < 999) {
      settings.push_back(fmt::format("{} {:g}", key, value));
    }
  }
  if (settings.empty()) return;
  header.notes.push_back(fmt::format("These lines of the miniCBF header are not applied: {}.",
                                     fmt::join(settings, ", ")));
}

void read_minicbf_geometry(const MiniCbfHeader& mini, SweepHeader& header) {
  Experiment& experiment = header.experiment;
  Panel& panel = experiment.detector.panels.front();
  panel.pixel_size =
      stated_pixel_size(mini.millimetres("Pixel_size"), mini.millimetres("Pixel_size", 1), header);
  const Pixels centre =
      stated_beam_centre(mini.number("Beam_xy"), mini.number("Beam_xy", 1), panel, header);
  const auto distance = mini.millimetres("Detector_distance");
  if (mini.mentions("Detector", "12m") && is_pilatus_12m(panel)) {
    experiment.detector = pilatus_12m(panel, centre, distance.value_or(0));
  } else {
    face_the_beam(panel, centre, stated_distance(distance, header));
  }
  if (const double two_theta = mini.number("Detector_2theta").value_or(0); two_theta != 0) {
    swing_detector(two_theta, header);
  }
  set_oscillation(mini.number("Start_angle"), mini.number("Angle_increment"), header);
  Vec3& axis = experiment.goniometer.axis;
  if (mini.mentions("Oscillation_axis", "slow")) {
    axis = {0, mini.mentions("Oscillation_axis", "-slow") ? 1.0 : -1.0, 0};
  }
  if (mini.mentions("Oscillation_axis", "ccw")) axis = -axis;
  header.notes.push_back(fmt::format(
      "A miniCBF header does not fix the rotation axis; {:g},{:g},0 is assumed (--axis).",
      axis.x + 0.0, axis.y + 0.0));
  note_unapplied_axes(mini, header);
}

// The beam and the sensor, which an imgCIF header may leave to these lines too.
SweepHeader read_minicbf_instrument(const MiniCbfHeader& mini, int width, int height) {
  SweepHeader header;
  Experiment& experiment = header.experiment;
  experiment.scan.frames = {1, 1};
  experiment.beam.wavelength =
      mini.number("Wavelength").value_or(0) * (mini.mentions("Wavelength", "nm") ? 10 : 1);
  // A fraction of 0 is what the detector writes when nobody has set one.
  if (mini.number("Polarization") != 0) set_polarization(mini.number("Polarization"), header);
  Panel& panel = experiment.detector.panels.emplace_back(Panel{.width = width, .height = height});
  // A saturated pixel holds the cut-off itself.
  panel.trusted_max = mini.number("Count_cutoff").value_or(kNoSaturationLimit + 1) - 1;
  panel.set_sensor(mini.sensor(), mini.millimetres(mini.sensor()).value_or(0),
                   experiment.beam.wavelength);
  if (!mini.sensor().empty() && !panel.parallax) {
    header.notes.push_back(fmt::format(
        "The sensor ('{}') is unknown, so there is no parallax or efficiency correction.",
        mini.sensor()));
  }
  const bool counts = mini.mentions("Detector", "pilatus") || mini.mentions("Detector", "eiger");
  if (counts) panel.trusted_min = 0;
  panel.gain_is_known = panel.parallax || counts;
  return header;
}

}  // namespace

SweepHeader read_minicbf_header(std::string_view text, int width, int height) {
  const MiniCbfHeader mini(text);
  SweepHeader header = read_minicbf_instrument(mini, width, height);
  read_minicbf_geometry(mini, header);
  return header;
}

SweepHeader read_cbf_header(const std::filesystem::path& path, ByteSpan content) {
  const CbfBinary binary(path, content);
  const std::string_view text = as_text(content).substr(0, binary.section);
  if (text.find("_axis.vector") == std::string_view::npos) {
    return read_minicbf_header(text, binary.width, binary.height);
  }
  SweepHeader header = read_minicbf_instrument(MiniCbfHeader(text), binary.width, binary.height);
  read_imgcif_geometry(path, text, header);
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
