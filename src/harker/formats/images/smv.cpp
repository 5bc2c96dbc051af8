#include "harker/formats/images/smv.h"

#include <fmt/core.h>

#include <map>

#include "harker/formats/bytes/text.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/header_geometry.h"

namespace harker {
namespace {

// A smaller TWOTHETA, in degrees, is taken for the encoder's noise.
constexpr double kMinTwoTheta = 0.05;

// The fields "KEY=value;" between braces, in lower case.
class SmvHeader {
 public:
  SmvHeader(std::filesystem::path path, ByteSpan content) : path_(std::move(path)) {
    const std::string_view text = as_text(content).substr(1, 1 << 16);
    for (const std::string_view field : split(text.substr(0, text.find('}')), ";\n")) {
      const size_t equals = field.find('=');
      if (equals == std::string_view::npos) continue;
      fields_[lower_case(trimmed(field.substr(0, equals)))] =
          lower_case(trimmed(field.substr(equals + 1)));
    }
    if (!is_possible_frame_size(required("SIZE1"), required("SIZE2"))) {
      throw InputError(path_, "its SMV header gives an impossible size");
    }
  }

  std::string text(const char* key) const {
    const auto field = fields_.find(lower_case(key));
    return field == fields_.end() ? "" : field->second;
  }
  std::optional<double> number(const char* key) const { return parse_number(text(key)); }
  double required(const char* key) const {
    if (const auto value = number(key)) return *value;
    throw InputError(path_, fmt::format("its SMV header has no {}; describe the experiment in an "
                                        "XDS.INP",
                                        key));
  }
  int width() const { return static_cast<int>(required("SIZE1")); }
  int height() const { return static_cast<int>(required("SIZE2")); }

  PixelStorage storage() const {
    std::string type =
        text("TYPE") == "mad" || text("TYPE").empty() ? text("Data_type") : text("TYPE");
    std::ranges::replace(type, '_', ' ');
    const bool is_signed = !type.empty() && !type.starts_with("unsigned");
    if (type.empty() || type.find("short") != std::string::npos) return {2, is_signed};
    if (type.find("long") != std::string::npos || type.ends_with("int")) return {4, is_signed};
    if (type.starts_with("float")) return {4, true, true};
    throw InputError(path_, fmt::format("its pixels are of the unknown type '{}'", type));
  }

 private:
  std::filesystem::path path_;
  std::map<std::string, std::string> fields_;
};

}  // namespace

bool is_smv(ByteSpan start) {
  const std::string_view text = as_text(start);
  return text.starts_with('{') && trimmed(text.substr(1, 15)).starts_with("HEADER_BYTES");
}

SweepHeader read_smv_header(const std::filesystem::path& path, ByteSpan content) {
  const SmvHeader smv(path, content);
  SweepHeader header;
  Experiment& experiment = header.experiment;
  experiment.beam.wavelength = smv.required("WAVELENGTH");
  experiment.scan = {{1, 1},
                     radians(smv.number("OSC_START").value_or(smv.number("PHI").value_or(0))),
                     radians(smv.number("OSC_RANGE").value_or(0))};
  Panel& panel = experiment.detector.panels.emplace_back();
  const double pixel = smv.required("PIXEL_SIZE");
  panel.pixel_size = {pixel, pixel};
  panel.width = smv.width();
  panel.height = smv.height();
  const double saturated = smv.number("SATURATED_VALUE").value_or(kNoSaturationLimit + 1);
  panel.trusted_max = smv.number("CCD_IMAGE_SATURATION").value_or(saturated) - 1;
  panel.pedestal = smv.number("IMAGE_PEDESTAL").value_or(0);
  panel.gain = smv.number("GAIN").value_or(1);
  panel.gain_is_known = panel.gain != 1;

  // ADSC wrote millimetres, with X along the slow axis. Values that would then both lie outside
  // the detector must be pixels.
  const double x = smv.required("BEAM_CENTER_X"), y = smv.required("BEAM_CENTER_Y");
  const bool is_in_pixels = x > panel.height * pixel && y > panel.width * pixel;
  face_the_beam(panel, is_in_pixels ? Pixels{x, y} : Pixels{y / pixel, x / pixel},
                smv.required("DISTANCE"));
  header.notes.push_back(
      fmt::format("SMV headers differ in their beam centres; X is taken as {} (--beam).",
                  is_in_pixels ? "pixels along the fast axis" : "millimetres along the slow axis"));
  const double two_theta = smv.number("TWOTHETA").value_or(0);
  if (std::abs(two_theta) > kMinTwoTheta) swing_detector(two_theta, header);
  if (experiment.scan.width != 0) {
    header.notes.emplace_back(
        "An SMV header does not fix the rotation axis; 1,0,0 is assumed (--axis).");
  }
  return header;
}

void read_smv_pixels(const std::filesystem::path& path, ByteSpan content, Frame& frame) {
  const SmvHeader smv(path, content);
  const PixelStorage storage = smv.storage();
  const double first = smv.required("HEADER_BYTES");
  const size_t size = storage.size * smv.width() * smv.height();
  if (first < 0 || first + static_cast<double>(size) > static_cast<double>(content.size())) {
    throw InputError(path, "its image is cut short");
  }
  const std::span<uint8_t> out = storage.prepare(frame, smv.width(), smv.height());
  std::ranges::copy(content.subspan(static_cast<size_t>(first), size), out.begin());
  if (smv.text("BYTE_ORDER").starts_with("big") != (std::endian::native == std::endian::big)) {
    for (size_t at = 0; at < size; at += storage.size) {
      std::ranges::reverse(out.subspan(at, storage.size));
    }
  }
  storage.finish(out);
}

}  // namespace harker
