// The first pixel is the lower left one as seen from the source. Omega, theta and phi are clockwise
// as seen from above, so about -y here.
#include "harker/formats/images/crysalis.h"

#include <fmt/core.h>

#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/codecs/oxford.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/images/tiled_detectors.h"

namespace harker {
namespace {

// Some lines of text, and then sections of little-endian numbers.
class CrysalisHeader {
 public:
  // Byte offsets in versions 3 and 4: of the sections, and then of the fields.
  static constexpr size_t kGeneral = 256, kSpecial = 768, kGoniometer = 1536, kEnd = 2560;
  static constexpr size_t kBinning = kGeneral, kGain = kSpecial + 56, kOverload = kSpecial + 472,
                          kModel = kSpecial + 548, kPixelSize = kSpecial + 568,
                          kStartSteps = kGoniometer + 284, kEndSteps = kGoniometer + 324,
                          kStepAngles = kGoniometer + 368, kWavelength = kGoniometer + 584,
                          kTilts = kGoniometer + 640, kBeamCentre = kGoniometer + 664,
                          kAlpha = kGoniometer + 680, kDistance = kGoniometer + 712;
  enum Axis : uint8_t { omega, theta, kappa, phi };

  CrysalisHeader(const std::filesystem::path& path, ByteSpan content)
      : content_(content), text_(as_text(content).substr(0, kGeneral)) {
    if (count("SAPPHIRE") < 3 || content.size() < kEnd) {
      throw InputError(path, "its CrysAlis header is cut short, or from before version 3");
    }
    if (!is_possible_frame_size(width(), height())) {
      throw InputError(path, "its CrysAlis header gives no size, or an impossible one");
    }
  }

  std::string_view after(std::string_view key) const {
    const size_t at = text_.find(key);
    return at == std::string_view::npos ? "" : trimmed(text_.substr(at + key.size()));
  }
  size_t count(std::string_view key) const {
    const std::string_view rest = after(key);
    const double value =
        parse_number(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(0);
    return static_cast<size_t>(std::min(value, 1e9));
  }
  int width() const { return static_cast<int>(count("NX=")); }
  int height() const { return static_cast<int>(count("NY=")); }

  template <class T = double>
  double at(size_t offset, size_t index = 0) const {
    const auto value = static_cast<double>(number_at<T>(content_, offset + index * sizeof(T)));
    return std::isfinite(value) ? value : 0;
  }
  // An axis's angle in radians, from its motor's steps.
  double angle(size_t steps, Axis axis) const {
    return at<int32_t>(steps, axis) * at(kStepAngles, axis);
  }

 private:
  ByteSpan content_;
  std::string_view text_;
};

void place_crysalis_detector(const CrysalisHeader& od, SweepHeader& header) {
  using H = CrysalisHeader;
  Detector& detector = header.experiment.detector;
  Panel& panel = detector.panels.front();
  panel.pixel_size = stated_pixel_size(od.at(H::kPixelSize), od.at(H::kPixelSize, 1), header);
  // The beam centre is in unbinned pixels.
  const auto binned = [&](size_t axis) {
    return od.at(H::kBeamCentre, axis) / std::max(od.at<int16_t>(H::kBinning, axis), 1.0);
  };
  const Pixels centre = stated_beam_centre(binned(0), binned(1), panel, header);
  panel.slow = {0, 1, 0};
  panel.origin = {-centre.x * panel.pixel_size.x, -centre.y * panel.pixel_size.y,
                  -stated_distance(od.at(H::kDistance), header)};
  constexpr int kArc150 = 12, kArc100 = 14;
  if (const double model = od.at<int32_t>(H::kModel); model == kArc150 || model == kArc100) {
    detector = hypix_arc(panel, model == kArc150 ? 3 : 2);
  }
  detector.move(rotation({0, -1, 0}, od.angle(H::kStartSteps, H::theta)) *
                    rotation({-1, 0, 0}, radians(od.at(H::kTilts, 1))) *
                    rotation({0, 0, 1}, radians(od.at(H::kTilts, 0))),
                {}, {});
}

void read_crysalis_scan(const CrysalisHeader& od, Experiment& experiment) {
  using H = CrysalisHeader;
  struct Axis : ChainAxis {
    double width = 0;
  };
  const auto axis = [&](H::Axis which, const Vec3& direction) {
    const double start = od.angle(H::kStartSteps, which);
    return Axis{{true, direction, {}, start}, od.angle(H::kEndSteps, which) - start};
  };
  const double alpha = radians(od.at(H::kAlpha));
  set_goniometer(
      std::vector{axis(H::phi, {0, -1, 0}), axis(H::kappa, {0, -std::cos(alpha), std::sin(alpha)}),
                  axis(H::omega, {0, -1, 0})},
      std::mem_fn(&Axis::width), experiment);
  experiment.scan.frames = {1, 1};
}

}  // namespace

SweepHeader read_crysalis_header(const std::filesystem::path& path, ByteSpan content) {
  const CrysalisHeader od(path, content);
  SweepHeader header;
  header.experiment.beam.wavelength = od.at(CrysalisHeader::kWavelength);
  // Only a counting detector has a gain of 1. A CCD's is not in ADU, and so is estimated.
  const bool is_counting = od.at(CrysalisHeader::kGain) == 1;
  header.experiment.detector.panels.push_back(
      {.width = od.width(),
       .height = od.height(),
       .trusted_max = od.at<int32_t>(CrysalisHeader::kOverload),
       .gain_is_known = is_counting,
       .trusted_min = is_counting ? 0 : -kSignedPedestal});
  place_crysalis_detector(od, header);
  read_crysalis_scan(od, header.experiment);
  header.notes.emplace_back(
      "The tilt of the beam and the motors' zero corrections in a CrysAlis header are not applied; "
      "the beam and the detector are refined.");
  return header;
}

PixelStorage read_crysalis_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                                  Frame& frame) {
  const CrysalisHeader od(path, content);
  const PixelStorage storage{.size = 4, .is_signed = true, .lowest = lowest};
  const ByteSpan bytes = content.subspan(std::min(od.count("NHEADER="), content.size()));
  const std::string_view kind = od.after("COMPRESSION=").substr(0, 3);
  // TY6 takes at least a byte for 16 pixels.
  bool is_whole = bytes.size() >= size_t{1} * od.width() * od.height() / 16;
  if (kind.starts_with("NO")) {
    is_whole = storage.decode(bytes, od.width(), od.height(), frame);
  } else if (kind != "TY1" && kind != "TY5" && kind != "TY6") {
    throw InputError(path, fmt::format("its compression, '{}', cannot be read", kind));
  } else if (is_whole) {
    const std::span<uint32_t> pixels = frame.reset<uint32_t>(od.width(), od.height());
    is_whole = kind == "TY1" ? decode_ty1(bytes, od.count("OI="), pixels)
                             : (kind == "TY5" ? decode_ty5 : decode_ty6)(bytes, od.width(), pixels);
    storage.finish({reinterpret_cast<uint8_t*>(pixels.data()), pixels.size_bytes()});
  }
  if (!is_whole) throw InputError(path, "its image is damaged or cut short");
  return storage;
}

}  // namespace harker
