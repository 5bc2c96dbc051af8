#include "harker/formats/images/mrc.h"

#include <fmt/core.h>

#include <fstream>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// The main header's size, and byte offsets in it.
constexpr size_t kMrcHeaderBytes = 1024, kExtendedSize = 92, kExtendedType = 104, kImodStamp = 152,
                 kMapMark = 208, kMachineStamp = 212;
// Byte offsets in each frame's record of Thermo Fisher's extended header, which is in SI units and
// degrees. A shorter record than the minimum is of another layout.
constexpr size_t kVoltage = 84, kTilt = 100, kTiltAxis = 140, kPixelSpacing = 156, kBinning = 427,
                 kTiltPerImage = 836, kBeamCentre = 852, kMinRecordBytes = 768;
// The pixel size of the Ceta and Falcon cameras, in millimetres. The distance is derived from it,
// so an error in it changes no angle.
constexpr double kAssumedPixelSize = 0.014;

// The shape and pixel type of the images. Modes 0, 1, 2 and 6 are bytes, int16, float and uint16.
struct MrcLayout {
  MrcLayout(const fs::path& path, ByteSpan start)
      : is_big_endian(number_at<uint8_t>(start, kMachineStamp) == 0x11),
        width(number_at<int32_t>(start, 0, is_big_endian)),
        height(number_at<int32_t>(start, 4, is_big_endian)),
        count(number_at<int32_t>(start, 8, is_big_endian)),
        mode(number_at<int32_t>(start, 12, is_big_endian)),
        data_offset(kMrcHeaderBytes + number_at<uint32_t>(start, kExtendedSize, is_big_endian)) {
    if (!is_possible_frame_size(width, height) || count < 1 || count > kMaxFrames) {
      throw InputError(path, fmt::format("its MRC header gives {} images of {} x {} pixels; there "
                                         "are at most ten million, and {}",
                                         count, width, height, kFrameSizeLimit));
    }
    if (mode != 0 && mode != 1 && mode != 2 && mode != 6) {
      throw InputError(path,
                       fmt::format("its MRC mode is {}; only 0, 1, 2 and 6 can be read", mode));
    }
    // Mode 0 is signed, unless IMOD's flags say otherwise.
    const bool is_unsigned_imod =
        number_at<int32_t>(start, kImodStamp, is_big_endian) == 1146047817 &&
        number_at<int32_t>(start, kImodStamp + 4, is_big_endian) % 2 == 0;
    storage = {.size = mode == 0 ? 1U : (mode == 2 ? 4U : 2U),
               .is_signed = mode == 1 || (mode == 0 && !is_unsigned_imod),
               .is_float = mode == 2,
               .is_swapped = is_big_endian};
  }

  size_t frame_bytes() const { return storage.size * width * height; }

  bool is_big_endian;
  int width, height, count, mode;
  size_t data_offset;
  PixelStorage storage;
};

class MrcStack : public StoredFrames {
 public:
  explicit MrcStack(fs::path path)
      : path_(std::move(path)), layout_(path_, read_bytes(path_, kMrcHeaderBytes)) {
    if (Bytes start; read_file(path_, start, kMrcHeaderBytes)) read_file(path_, unpacked_);
    if (layout_.data_offset + layout_.frame_bytes() > size()) {
      throw InputError(path_, "it is cut short within its first image");
    }
  }

  PixelMask mask() const override { return {layout_.width, layout_.height}; }
  bool may_be_negative() const override { return layout_.storage.may_be_negative(); }
  FrameRange on_disk() const override {
    const size_t held =
        (std::max(size(), layout_.data_offset) - layout_.data_offset) / layout_.frame_bytes();
    return {1, static_cast<int>(std::min<size_t>(held, layout_.count))};
  }

  void read(int number, Frame& frame) const override {
    const size_t bytes = layout_.frame_bytes(), at = layout_.data_offset + bytes * (number - 1);
    const auto fault = [&](FrameFault::Kind kind, const char* cause) {
      return FrameFault(kind, fmt::format("{}: image {} {}", path_.string(), number, cause));
    };
    if (number < 1 || number > layout_.count || at >= size()) {
      throw fault(FrameFault::Kind::missing, "was never written");
    }
    if (at + bytes > size()) throw fault(FrameFault::Kind::unreadable, "is cut short");
    const PixelStorage storage = layout_.storage.with_lowest(lowest());
    if (!unpacked_.empty()) {
      storage.decode(ByteSpan(unpacked_).subspan(at, bytes), layout_.width, layout_.height, frame);
      return;
    }
    Bytes& stored = frame.scratch();
    stored.resize(bytes);
    std::ifstream file(path_, std::ios::binary);
    if (!file.seekg(static_cast<std::streamoff>(at))
             .read(reinterpret_cast<char*>(stored.data()), std::ssize(stored))) {
      throw fault(FrameFault::Kind::unreadable, "cannot be read");
    }
    storage.decode(stored, layout_.width, layout_.height, frame);
  }

 private:
  size_t size() const {
    std::error_code error;
    const size_t on_disk = unpacked_.empty() ? fs::file_size(path_, error) : unpacked_.size();
    return error ? 0 : on_disk;
  }

  fs::path path_;
  MrcLayout layout_;
  Bytes unpacked_;
};

// The relativistic wavelength h / sqrt(2 m e V (1 + e V / (2 m c^2))), in angstroms.
double electron_wavelength(double volts) {
  return 12.264259 / std::sqrt(volts * (1 + 0.978476e-6 * volts));
}

}  // namespace

bool is_mrc(ByteSpan start) {
  return start.size() > kMapMark && as_text(start).substr(kMapMark).starts_with("MAP");
}

bool is_mrc_stack(const fs::path& path, ByteSpan start) { return MrcLayout(path, start).count > 1; }

SweepHeader read_mrc_header(const fs::path& path) {
  const MrcLayout layout(path, read_bytes(path, kMrcHeaderBytes));
  const Bytes start = read_bytes(path, layout.data_offset);
  const size_t record = as_text(start).substr(kExtendedType).starts_with("FEI")
                            ? number_at<uint32_t>(start, kMrcHeaderBytes)
                            : 0;
  const auto field = [&](size_t offset, int frame = 0) {
    const size_t at = kMrcHeaderBytes + frame * record + offset;
    const bool exists = record >= kMinRecordBytes && offset < record && at < layout.data_offset;
    return exists ? number_at<double>(start, at) : 0;
  };
  SweepHeader header;
  Experiment& experiment = header.experiment;
  experiment.images = {path, layout.count > 1};
  if (layout.count > 1) header.planned_last = layout.count;
  experiment.beam.probe = Probe::electron;
  const double tilt_step =
      layout.count > 1 ? (field(kTilt, layout.count - 1) - field(kTilt)) / (layout.count - 1) : 0;
  const double stated = field(kTiltPerImage);
  const double width =
      stated != 0 ? std::copysign(stated, tilt_step != 0 ? tilt_step : stated) : tilt_step;
  experiment.scan = {{1, layout.count}, radians(field(kTilt)), radians(width)};
  if (width == 0) header.missing.push_back({"--oscillation", "it has no tilt step"});

  Panel& panel = experiment.detector.panels.emplace_back(
      Panel{.width = layout.width,
            .height = layout.height,
            .trusted_max = kNoSaturationLimit - kSignedPedestal,
            .gain_is_known = false,
            .trusted_min = -kSignedPedestal});
  const int binning =
      record >= kMinRecordBytes ? number_at<int32_t>(start, kMrcHeaderBytes + kBinning) : 1;
  const double pixel = kAssumedPixelSize * std::max(binning, 1);
  panel.pixel_size = {pixel, pixel};
  const bool has_voltage = field(kVoltage) > 0;
  experiment.beam.wavelength =
      has_voltage ? electron_wavelength(field(kVoltage)) : kLongestElectronWavelength / 2;
  if (!has_voltage) header.missing.push_back({"--wavelength", "it has no voltage"});
  // In a diffraction pattern the spacing is in 1/m, and in an image in m. The distance follows from
  // spacing = pixel / (distance * wavelength). Without it, the user must give the distance.
  const bool is_calibrated = has_voltage && field(kPixelSpacing) > 1;
  const double distance = stated_distance(
      is_calibrated ? pixel / (field(kPixelSpacing) * 1e-10 * experiment.beam.wavelength) : 0,
      header);
  if (!is_calibrated) stated_pixel_size({}, {}, header);
  const auto centre = [&](size_t axis) {
    return record >= kBeamCentre + 8
               ? number_at<int32_t>(start, kMrcHeaderBytes + kBeamCentre + 4 * axis)
               : 0;
  };
  face_the_beam(panel, stated_beam_centre(centre(0), centre(1), panel, header), distance);
  const double axis_angle = std::isfinite(field(kTiltAxis)) ? field(kTiltAxis) : 0;
  const Vec3& axis = experiment.goniometer.axis =
      rotation({0, 0, 1}, radians(axis_angle)) * Vec3{0, -1, 0};
  header.notes.push_back(
      fmt::format("The MRC header's tilt axis is at {:g} degrees, so the search for the rotation "
                  "axis starts at "
                  "{:.3f},{:.3f},0 (--axis).",
                  axis_angle, axis.x + 0.0, axis.y + 0.0));
  return header;
}

PixelStorage read_mrc_pixels(const fs::path& path, ByteSpan content, int lowest, Frame& frame) {
  const MrcLayout layout(path, content);
  const PixelStorage storage = layout.storage.with_lowest(lowest);
  if (!storage.decode(content.subspan(std::min(layout.data_offset, content.size())), layout.width,
                      layout.height, frame)) {
    throw InputError(path, "its image is cut short");
  }
  return storage;
}

std::unique_ptr<StoredFrames> open_mrc_stack(const fs::path& path) {
  return std::make_unique<MrcStack>(path);
}

}  // namespace harker
