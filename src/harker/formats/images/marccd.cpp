#include "harker/formats/images/marccd.h"

#include <fmt/core.h>

#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/images/tiff.h"

namespace harker {
namespace {

// The maker's header, of 32-bit integers. Angles, pixels and millimetres are in thousandths.
class MarHeader {
 public:
  static constexpr size_t kStart = 1024, kEnd = 4096;
  enum Field : uint16_t {
    byte_order = 28,  // 1234 if little-endian, and 4321 if big-endian
    data_order = 32,
    width = 80,
    height = 84,
    pixel_bytes = 88,
    saturation = 104,
    origin = 116,  // and then the orientation and the view: all 0 if seen from the source
    distance = 640,
    beam_x = 644,
    beam_y = 648,
    start_angles = 668,  // 2 theta, omega, chi, kappa, phi, delta and gamma
    start_distance = 696,
    scanned_axis = 732,
    rotation_width = 736,
    detector_tilts = 740,
    pixel_x = 772,  // in nanometres
    pixel_y = 776,
    mean_bias = 780,
    wavelength = 908  // in femtometres
  };

  explicit MarHeader(ByteSpan content)
      : content_(content),
        is_big_endian_(number_at<int32_t>(content, kStart + byte_order) != 1234) {}

  int at(Field field, size_t index = 0) const {
    return number_at<int32_t>(content_, kStart + field + 4 * index, is_big_endian_);
  }
  double thousandths(Field field, size_t index = 0) const { return 1e-3 * at(field, index); }
  bool any_of_three(Field field) const { return (at(field) | at(field, 1) | at(field, 2)) != 0; }

 private:
  ByteSpan content_;
  bool is_big_endian_;
};

Pixels mar_beam_centre(const MarHeader& mar, const Panel& panel, SweepHeader& header) {
  Pixels centre{mar.thousandths(MarHeader::beam_x), mar.thousandths(MarHeader::beam_y)};
  // Some beamlines write millimetres. As pixels they would be in the detector's very corner.
  if (centre.x > 0 && centre.y > 0 && centre.x < panel.width * panel.pixel_size.x &&
      centre.y < panel.height * panel.pixel_size.y) {
    centre = {centre.x / panel.pixel_size.x, centre.y / panel.pixel_size.y};
    header.notes.emplace_back("The header's beam centre is taken as millimetres (--beam).");
  }
  return stated_beam_centre(centre.x, centre.y, panel, header);
}

}  // namespace

bool is_marccd(ByteSpan start) {
  const MarHeader mar(start);
  const int order = mar.at(MarHeader::byte_order), bytes = mar.at(MarHeader::pixel_bytes);
  return is_tiff(start) && (order == 1234 || order == 4321) && (bytes == 2 || bytes == 4) &&
         is_possible_frame_size(mar.at(MarHeader::width), mar.at(MarHeader::height));
}

SweepHeader read_marccd_header(const std::filesystem::path& /*path*/, ByteSpan content) {
  const MarHeader mar(content);
  SweepHeader header;
  Experiment& experiment = header.experiment;
  experiment.beam.wavelength = 1e-5 * mar.at(MarHeader::wavelength);
  Panel& panel = experiment.detector.panels.emplace_back(
      Panel{.pixel_size = stated_pixel_size(1e-6 * mar.at(MarHeader::pixel_x),
                                            1e-6 * mar.at(MarHeader::pixel_y), header),
            .width = mar.at(MarHeader::width),
            .height = mar.at(MarHeader::height),
            .trusted_max = mar.at(MarHeader::saturation) - 1.0,
            .pedestal = std::clamp(mar.thousandths(MarHeader::mean_bias), 0.0, 1e4),
            .gain_is_known = false});
  const auto distance =
      mar.at(MarHeader::distance) != 0 ? MarHeader::distance : MarHeader::start_distance;
  face_the_beam(panel, mar_beam_centre(mar, panel, header),
                stated_distance(mar.thousandths(distance), header));
  if (const double two_theta = mar.thousandths(MarHeader::start_angles); two_theta != 0) {
    swing_detector(two_theta, header);
  }
  constexpr int kPhi = 4, kAxes = 7;
  const int axis = mar.at(MarHeader::scanned_axis);
  set_oscillation(mar.thousandths(MarHeader::start_angles, axis > 0 && axis < kAxes ? axis : kPhi),
                  mar.thousandths(MarHeader::rotation_width), header);
  if (experiment.scan.width != 0) {
    header.notes.emplace_back(
        "A MarCCD header does not fix the rotation axis; 1,0,0 is assumed (--axis).");
  }
  if (mar.any_of_three(MarHeader::detector_tilts)) {
    header.notes.emplace_back("The detector's tilts in the header are not applied, but refined.");
  }
  if (mar.any_of_three(MarHeader::origin)) {
    header.notes.emplace_back(
        "The header's origin, orientation and view of the image are not applied: the first pixel "
        "is taken as the upper left one, seen from the source. The hand may be wrong.");
  }
  return header;
}

PixelStorage read_marccd_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                                Frame& frame) {
  const MarHeader mar(content);
  const PixelStorage storage{.size = static_cast<size_t>(mar.at(MarHeader::pixel_bytes)),
                             .lowest = lowest,
                             .is_swapped = mar.at(MarHeader::data_order) == 4321};
  if (content.size() < MarHeader::kEnd ||
      !storage.decode(content.subspan(MarHeader::kEnd), mar.at(MarHeader::width),
                      mar.at(MarHeader::height), frame)) {
    throw InputError(path, "its image is cut short");
  }
  return storage;
}

}  // namespace harker
