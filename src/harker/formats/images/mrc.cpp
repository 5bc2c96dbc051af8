#include "harker/formats/images/mrc.h"

#include <fmt/core.h>

#include <cstring>
#include <fstream>

#include "harker/core/error.h"
#include "harker/core/limits.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeaderSize = 1024, kMapMark = 208, kMachineStamp = 212;
// Places in each frame's record of Thermo Fisher's extended header, which is in SI units and
// degrees.
constexpr size_t kVoltage = 84, kTilt = 100, kPixelSpacing = 156, kBinning = 427,
                 kLeastRecord = 768, kTiltPerImage = 836;
// In millimetres: of the Ceta and Falcon cameras. An error changes the distance alike, and no
// angle.
constexpr double kUsualPixel = 0.014;

template <class T>
T load(ByteSpan bytes, size_t at, bool is_big_endian = false) {
  std::array<uint8_t, sizeof(T)> own{};
  if (at + sizeof(T) <= bytes.size()) std::memcpy(own.data(), &bytes[at], sizeof(T));
  if (is_big_endian != (std::endian::native == std::endian::big)) std::ranges::reverse(own);
  return std::bit_cast<T>(own);
}

struct Layout {
  Layout(const fs::path& path, ByteSpan start)
      : is_big_endian(load<uint8_t>(start, kMachineStamp) == 0x11),
        width(load<int32_t>(start, 0, is_big_endian)),
        height(load<int32_t>(start, 4, is_big_endian)),
        count(load<int32_t>(start, 8, is_big_endian)),
        mode(load<int32_t>(start, 12, is_big_endian)),
        first(kHeaderSize + load<uint32_t>(start, 92, is_big_endian)) {
    if (!is_possible_frame_size(width, height) || count < 1 || count > kMostFrames) {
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
        pixels[i] =
            static_cast<Pixel>(convert(load<Stored>(stored, i * sizeof(Stored), is_big_endian)));
      }
    };
    if (mode == 0) fill(uint8_t{}, uint16_t{}, [](uint8_t v) { return v == 0xff ? 0xffff : v; });
    if (mode == 6) fill(uint16_t{}, uint16_t{}, std::identity());
    if (mode == 1) {
      fill(int16_t{}, uint16_t{},
           [](int16_t v) { return v < -kMrcLift || v == INT16_MAX ? 0xffff : v + kMrcLift; });
    }
    if (mode == 2) {
      fill(float{}, uint32_t{},
           [](float v) { return v >= -kMrcLift && v < 2e9F ? std::lround(v) + kMrcLift : -1; });
    }
  }

  bool is_big_endian;
  int width, height, count, mode;
  size_t first;
};

Bytes first_bytes(const fs::path& path, size_t count) {
  Bytes start;
  read_file(path, start, count);
  return start;
}

class MrcStack : public FrameSource {
 public:
  explicit MrcStack(fs::path path)
      : path_(std::move(path)), layout_(path_, first_bytes(path_, kHeaderSize)) {
    if (Bytes start; read_file(path_, start, kHeaderSize)) read_file(path_, unpacked_);
    if (layout_.first + layout_.frame_bytes() > size()) {
      throw InputError(path_, "it is cut short within its first image");
    }
  }

  PixelMask mask() const override { return {layout_.width, layout_.height}; }

  void read(int number, Frame& frame) const override {
    const size_t bytes = layout_.frame_bytes(), at = layout_.first + bytes * (number - 1);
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
  Layout layout_;
  Bytes unpacked_;
};

// In angstroms, with relativity.
double electron_wavelength(double volts) {
  return 12.264259 / std::sqrt(volts * (1 + 0.978476e-6 * volts));
}

}  // namespace

bool is_mrc(ByteSpan start) {
  return start.size() > kMapMark && as_text(start).substr(kMapMark).starts_with("MAP");
}

bool has_signed_mrc_pixels(const fs::path& path, ByteSpan start) {
  const Layout layout(path, start);
  return layout.mode == 1 || layout.mode == 2;
}

int mrc_frame_count(const fs::path& path, ByteSpan start) { return Layout(path, start).count; }

SweepHeader read_mrc_header(const fs::path& path) {
  const Layout layout(path, first_bytes(path, kHeaderSize));
  const Bytes start = first_bytes(path, layout.first);
  const size_t record =
      as_text(start).substr(104).starts_with("FEI") ? load<uint32_t>(start, kHeaderSize) : 0;
  const auto field = [&](size_t place, int frame = 0) {
    const size_t at = kHeaderSize + frame * record + place;
    return record >= kLeastRecord && place < record && at < layout.first ? load<double>(start, at)
                                                                         : 0;
  };
  SweepHeader header;
  Experiment& experiment = header.experiment;
  experiment.images = {path, layout.count > 1};
  if (layout.count > 1) header.planned_last = layout.count;
  experiment.beam.probe = Probe::electron;
  experiment.goniometer.axis = {0, -1, 0};
  const double by_tilts =
      layout.count > 1 ? (field(kTilt, layout.count - 1) - field(kTilt)) / (layout.count - 1) : 0;
  const double width =
      field(kTiltPerImage) != 0
          ? std::copysign(field(kTiltPerImage), by_tilts != 0 ? by_tilts : field(kTiltPerImage))
          : by_tilts;
  experiment.scan = {{1, layout.count}, radians(field(kTilt)), radians(width)};
  if (width == 0) header.lacks.emplace_back("--oscillation");

  Panel& panel =
      experiment.detector.panels.emplace_back(Panel{.width = layout.width,
                                                    .height = layout.height,
                                                    .trusted_max = 2147483645.0 - kMrcLift,
                                                    .gain_is_known = false});
  const double pixel =
      kUsualPixel *
      (record >= kLeastRecord ? std::max(load<int32_t>(start, kHeaderSize + kBinning), 1) : 1);
  panel.pixel_size = {pixel, pixel};
  experiment.beam.wavelength =
      field(kVoltage) > 0 ? electron_wavelength(field(kVoltage)) : kLongestElectronWavelength / 2;
  // In a diffraction pattern the spacing is in 1/m; in an image it is in m.
  const bool is_calibrated = field(kVoltage) > 0 && field(kPixelSpacing) > 1;
  face_the_beam(
      panel, {layout.width / 2.0, layout.height / 2.0},
      is_calibrated ? pixel / (field(kPixelSpacing) * 1e-10 * experiment.beam.wavelength) : 1000);
  if (!(field(kVoltage) > 0)) header.lacks.emplace_back("--wavelength");
  if (!is_calibrated) header.lacks.insert(header.lacks.end(), {"--distance", "--pixel-size"});
  header.notes.emplace_back(
      "An MRC header has no beam centre or rotation axis; the search for them starts at the "
      "frame's middle and at 0,-1,0 (--beam, --axis).");
  return header;
}

void read_mrc_pixels(const fs::path& path, ByteSpan content, Frame& frame) {
  const Layout layout(path, content);
  if (layout.first + layout.frame_bytes() > content.size()) {
    throw InputError(path, "its image is cut short");
  }
  layout.decode(content.subspan(layout.first, layout.frame_bytes()), frame);
}

std::unique_ptr<FrameSource> open_mrc_stack(const fs::path& path) {
  return std::make_unique<MrcStack>(path);
}

}  // namespace harker
