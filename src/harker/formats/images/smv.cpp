#include "harker/formats/images/smv.h"

#include <fmt/core.h>

#include <bit>

#include "harker/formats/bytes/text.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/images/tiled_detectors.h"

namespace harker {
namespace {

// A smaller TWOTHETA, in degrees, is taken for the encoder's noise.
constexpr double kMinTwoTheta = 0.05;

PixelStorage smv_storage(const std::filesystem::path& path, const SmvHeader& smv, int lowest) {
  std::string type = smv.text("TYPE");
  if (type == "mad" || type.empty()) type = smv.text("Data_type");
  std::ranges::replace(type, '_', ' ');
  PixelStorage storage{.is_signed = !type.empty() && !type.starts_with("unsigned"),
                       .is_float = type.starts_with("float"),
                       .lowest = lowest,
                       .is_swapped = smv.text("BYTE_ORDER").starts_with("big") !=
                                     (std::endian::native == std::endian::big)};
  const auto has = [&](const char* word) { return type.find(word) != std::string::npos; };
  if (type.empty() || has("short")) return storage;
  storage.size = has("char") ? 1 : 4;
  if (has("char") || has("long") || type.ends_with("int") || storage.is_float) return storage;
  throw InputError(path, fmt::format("its pixels are of the unknown type '{}'", type));
}

// An R-AXIS stores a value over 32767 as its quotient by a ratio, with the top bit set.
void expand_raxis(double ratio, Frame& frame) {
  std::vector<uint32_t> values(frame.size());
  for (size_t at = 0; at < values.size(); ++at) {
    values[at] =
        frame[at] < 0x8000 ? frame[at] : (frame[at] & 0x7fff) * static_cast<uint32_t>(ratio);
  }
  std::ranges::copy(values, frame.reset<uint32_t>(frame.width(), frame.height()).begin());
}

void read_adsc_geometry(const SmvHeader& smv, SweepHeader& header) {
  Experiment& experiment = header.experiment;
  experiment.beam.wavelength = smv.number("WAVELENGTH").value_or(0);
  const auto start = smv.number("OSC_START");
  set_oscillation(start ? start : smv.number("PHI"), smv.number("OSC_RANGE"), header);
  Panel& panel = experiment.detector.panels.front();
  panel.pixel_size = stated_pixel_size(smv.number("PIXEL_SIZE"), std::nullopt, header);

  // ADSC wrote millimetres, with X along the slow axis. Values that would then both lie outside
  // the detector must be pixels.
  const double pixel = header.lacks("--pixel-size") ? NAN : panel.pixel_size.x;
  const double x = smv.number("BEAM_CENTER_X").value_or(NAN),
               y = smv.number("BEAM_CENTER_Y").value_or(NAN);
  const bool is_timepix = smv.text("BEAMLINE").starts_with("timepix");
  const bool is_in_pixels = is_timepix || (x > panel.height * pixel && y > panel.width * pixel);
  const Pixels centre = is_in_pixels ? stated_beam_centre(x, y, panel, header)
                                     : stated_beam_centre(y / pixel, x / pixel, panel, header);
  face_the_beam(panel, centre, stated_distance(smv.number("DISTANCE"), header));
  header.notes.push_back(
      fmt::format("SMV headers differ in their beam centres; X is taken as {} (--beam).",
                  is_in_pixels ? "pixels along the fast axis" : "millimetres along the slow axis"));
  if (is_timepix && panel.width == 512 && panel.height == 512) {
    experiment.detector = timepix_quad(panel, centre);
    header.notes.emplace_back(
        "The detector is taken to be a Timepix quad, whose chips have wide pixels at their edges.");
  }
  const double two_theta = smv.number("TWOTHETA").value_or(0);
  if (std::abs(two_theta) > kMinTwoTheta) swing_detector(two_theta, header);
  if (experiment.scan.width != 0) {
    header.notes.emplace_back(
        "An SMV header does not fix the rotation axis; 1,0,0 is assumed (--axis).");
  }
}

}  // namespace

SmvHeader::SmvHeader(const std::filesystem::path& path, ByteSpan content) {
  const std::string_view all = as_text(content).substr(1, 1 << 16);
  const std::string_view text = all.substr(0, all.find('}'));
  // A value may go on over several lines, unless a line without its semicolon has a key of its own.
  std::string* open = nullptr;
  for (const std::string_view statement : split(text, ";")) {
    for (const std::string_view line : split(statement, "\n")) {
      if (const size_t equals = line.find('='); equals != std::string_view::npos) {
        open = &(fields_[lower_case(trimmed(line.substr(0, equals)))] =
                     lower_case(trimmed(line.substr(equals + 1))));
      } else if (open != nullptr && !trimmed(line).empty()) {
        open->append(" ").append(lower_case(trimmed(line)));
      }
    }
    open = nullptr;
  }
  if (!is_possible_frame_size(number("SIZE1").value_or(0), number("SIZE2").value_or(0))) {
    throw InputError(path, "its SMV header gives no size, or an impossible one");
  }
}

std::string SmvHeader::text(std::string_view key) const {
  const auto field = fields_.find(lower_case(key));
  return field == fields_.end() ? "" : field->second;
}

std::vector<double> SmvHeader::numbers(std::string_view key) const {
  return leading_numbers(text(key));
}

std::optional<double> SmvHeader::number(std::string_view key, size_t index) const {
  const std::vector<double> values = numbers(key);
  return index < values.size() ? std::optional(values[index]) : std::nullopt;
}

bool is_smv(ByteSpan start) {
  const std::string_view text = as_text(start);
  return text.starts_with('{') && trimmed(text.substr(1, 15)).starts_with("HEADER_BYTES");
}

SweepHeader read_smv_header(const std::filesystem::path& path, ByteSpan content) {
  const SmvHeader smv(path, content);
  SweepHeader header;
  const double saturated = smv.number("SATURATED_VALUE").value_or(kNoSaturationLimit + 1);
  const double gain = smv.number("GAIN").value_or(1);
  header.experiment.detector.panels.push_back(
      {.width = smv.width(),
       .height = smv.height(),
       .trusted_max = smv.number("CCD_IMAGE_SATURATION").value_or(saturated) - 1,
       .gain = gain,
       .pedestal = smv.number("IMAGE_PEDESTAL").value_or(0),
       .gain_is_known = gain != 1});
  if (smv.text("DETECTOR_NAMES").empty()) {
    read_adsc_geometry(smv, header);
  } else {
    read_dtrek_geometry(path, smv, header);
  }
  return header;
}

PixelStorage read_smv_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                             Frame& frame) {
  const SmvHeader smv(path, content);
  if (const std::string kind = smv.text("COMPRESSION"); !kind.empty() && kind != "none") {
    throw InputError(path, fmt::format("its compression, '{}', cannot be read", kind));
  }
  PixelStorage storage = smv_storage(path, smv, lowest);
  const double ratio = smv.number("RAXIS_COMPRESSION_RATIO").value_or(0);
  const bool is_raxis = ratio >= 1 && ratio <= 1024 && storage.size == 2;
  if (is_raxis) storage = {.is_swapped = storage.is_swapped};
  const double first = smv.number("HEADER_BYTES").value_or(-1);
  if (first < 0 || first > static_cast<double>(content.size()) ||
      !storage.decode(content.subspan(static_cast<size_t>(first)), smv.width(), smv.height(),
                      frame)) {
    throw InputError(path, "its image is cut short");
  }
  if (is_raxis) expand_raxis(ratio, frame);
  return storage;
}

}  // namespace harker
