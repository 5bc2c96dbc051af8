#include "harker/formats/images/mrc.h"

#include <fmt/core.h>

#include <fstream>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/images/header_geometry.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// The main header's size, and byte offsets in it.
constexpr size_t kMrcHeaderBytes = 1024, kExtendedSize = 92, kExtendedType = 104, kMapMark = 208,
                 kMachineStamp = 212;
// Byte offsets in each frame's record of Thermo Fisher's extended header, which is in SI units and
// degrees. A shorter record than the minimum is of another layout.
constexpr size_t kVoltage = 84, kTilt = 100, kPixelSpacing = 156, kBinning = 427,
                 kTiltPerImage = 836, kMinRecordBytes = 768;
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
  }

  size_t frame_bytes() const {
    return size_t{1} * width * height * (mode == 0 ? 1 : (mode == 2 ? 4 : 2));
  }

  void decode(ByteSpan stored, Frame& frame) const {
    const auto fill = [&]<class Stored, class Pixel>(Stored, Pixel, const auto& convert) {
      const std::span<Pixel> pixels = frame.reset<Pixel>(width, height);
      for (size_t i = 0; i < pixels.size(); ++i) {
        pixels[i] = static_cast<Pixel>(
            convert(number_at<Stored>(stored, i * sizeof(Stored), is_big_endian)));
      }
    };
    if (mode == 0) fill(uint8_t{}, uint16_t{}, [](uint8_t v) { return v == 0xff ? 0xffff : v; });
    if (mode == 6) fill(uint16_t{}, uint16_t{}, std::identity());
    if (mode == 1) {
      fill(int16_t{}, uint16_t{}, [](int16_t v) {
        return v < -kMrcPedestal || v == INT16_MAX ? 0xffff : v + kMrcPedestal;
      });
    }
    if (mode == 2) {
      fill(float{}, uint32_t{}, [](float v) {
        return v >= -kMrcPedestal && v < 2e9F ? std::lround(v) + kMrcPedestal : -1;
      });
    }
  }

  bool is_big_endian;
  int width, height, count, mode;
  size_t data_offset;
};

class MrcStack : public FrameSource {
 public:
  explicit MrcStack(fs::path path)
      : path_(std::move(path)), layout_(path_, read_bytes(path_, kMrcHeaderBytes)) {
    if (Bytes start; read_file(path_, start, kMrcHeaderBytes)) read_file(path_, unpacked_);
    if (layout_.data_offset + layout_.frame_bytes() > size()) {
      throw InputError(path_, "it is cut short within its first image");
    }
  }

  PixelMask mask() const override { return {layout_.width, layout_.height}; }

  void read(int number, Frame& frame) const override {
    const size_t bytes = layout_.frame_bytes(), at = layout_.data_offset + bytes * (number - 1);
    const auto fault = [&](FrameFault::Kind kind, const char* cause) {
      return FrameFault(kind, fmt::format("{}: image {} {}", path_.string(), number, cause));
    };
    if (number < 1 || number > layout_.count || at >= size()) {
      throw fault(FrameFault::Kind::missing, "was never written");
    }
    if (at + bytes > size()) throw fault(FrameFault::Kind::unreadable, "is cut short");
    if (!unpacked_.empty()) {
      layout_.decode(ByteSpan(unpacked_).subspan(at, bytes), frame);
      return;
    }
    Bytes& stored = frame.scratch();
    stored.resize(bytes);
    std::ifstream file(path_, std::ios::binary);
    if (!file.seekg(static_cast<std::streamoff>(at))
             .read(reinterpret_cast<char*>(stored.data()), std::ssize(stored))) {
      throw fault(FrameFault::Kind::unreadable, "cannot be read");
    }
    layout_.decode(stored, frame);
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

int mrc_pedestal(const fs::path& path, ByteSpan start) {
  const MrcLayout layout(path, start);
  return layout.mode == 1 || layout.mode == 2 ? kMrcPedestal : 0;
}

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
  experiment.goniometer.axis = {0, -1, 0};
  const double tilt_step =
      layout.count > 1 ? (field(kTilt, layout.count - 1) - field(kTilt)) / (layout.count - 1) : 0;
  const double stated = field(kTiltPerImage);
  const double width =
      stated != 0 ? std::copysign(stated, tilt_step != 0 ? tilt_step : stated) : tilt_step;
  experiment.scan = {{1, layout.count}, radians(field(kTilt)), radians(width)};
  if (width == 0) header.missing_options.emplace_back("--oscillation");

  Panel& panel = experiment.detector.panels.emplace_back(
      Panel{.width = layout.width,
            .height = layout.height,
            .trusted_max = kNoSaturationLimit - kMrcPedestal,
            .gain_is_known = false});
  const int binning =
      record >= kMinRecordBytes ? number_at<int32_t>(start, kMrcHeaderBytes + kBinning) : 1;
  const double pixel = kAssumedPixelSize * std::max(binning, 1);
  panel.pixel_size = {pixel, pixel};
  experiment.beam.wavelength =
      field(kVoltage) > 0 ? electron_wavelength(field(kVoltage)) : kLongestElectronWavelength / 2;
  // In a diffraction pattern the spacing is in 1/m, and in an image in m. The distance follows from
  // spacing = pixel / (distance * wavelength). Without it, the user must give the distance.
  const bool is_calibrated = field(kVoltage) > 0 && field(kPixelSpacing) > 1;
  face_the_beam(
      panel, {layout.width / 2.0, layout.height / 2.0},
      is_calibrated ? pixel / (field(kPixelSpacing) * 1e-10 * experiment.beam.wavelength) : 1000);
  if (!(field(kVoltage) > 0)) header.missing_options.emplace_back("--wavelength");
  if (!is_calibrated) {
    header.missing_options.insert(header.missing_options.end(), {"--distance", "--pixel-size"});
  }
  header.notes.emplace_back(
      "An MRC header has no beam centre or rotation axis; the search for them starts at the "
      "frame's middle and at 0,-1,0 (--beam, --axis).");
  return header;
}

void read_mrc_pixels(const fs::path& path, ByteSpan content, Frame& frame) {
  const MrcLayout layout(path, content);
  if (layout.data_offset + layout.frame_bytes() > content.size()) {
    throw InputError(path, "its image is cut short");
  }
  layout.decode(content.subspan(layout.data_offset, layout.frame_bytes()), frame);
}

std::unique_ptr<FrameSource> open_mrc_stack(const fs::path& path) {
  return std::make_unique<MrcStack>(path);
}

}  // namespace harker
