#include "harker/formats/images/tiff.h"

#include <tiffio.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "harker/core/error.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"

namespace harker {
namespace {

// libtiff reads from memory through callbacks, since the file may have been gzip or bzip2.
struct MemoryFile {
  ByteSpan bytes;
  toff_t position = 0;

  static MemoryFile& of(thandle_t handle) { return *static_cast<MemoryFile*>(handle); }
};

using Tiff = std::unique_ptr<TIFF, decltype(&TIFFClose)>;

Tiff open_in_memory(MemoryFile& memory) {
  static std::once_flag once;
  std::call_once(once, [] {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
  });
  const auto read = [](thandle_t handle, void* out, tmsize_t wanted) -> tmsize_t {
    MemoryFile& file = MemoryFile::of(handle);
    const ByteSpan rest = file.bytes.subspan(std::min<size_t>(file.position, file.bytes.size()));
    const tmsize_t count = std::min<tmsize_t>(wanted, std::ssize(rest));
    std::copy_n(rest.begin(), count, static_cast<uint8_t*>(out));
    file.position += count;
    return count;
  };
  const auto seek = [](thandle_t handle, toff_t offset, int from) -> toff_t {
    MemoryFile& file = MemoryFile::of(handle);
    return file.position = offset + (from == SEEK_CUR ? file.position
                                                      : (from == SEEK_END ? file.bytes.size() : 0));
  };
  const auto size = [](thandle_t handle) -> toff_t { return MemoryFile::of(handle).bytes.size(); };
  return {
      TIFFClientOpen(
          "frame", "rm", &memory, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; },
          seek, [](thandle_t) { return 0; }, size, nullptr, nullptr),
      TIFFClose};
}

template <class T>
T tiff_tag(const Tiff& tiff, ttag_t name) {
  T value{};
  TIFFGetFieldDefaulted(tiff.get(), name, &value);
  return value;
}

bool read_strips(const Tiff& tiff, std::span<uint8_t> out) {
  for (uint32_t strip = 0; !out.empty(); ++strip) {
    const tmsize_t count = TIFFReadEncodedStrip(tiff.get(), strip, out.data(), std::ssize(out));
    if (count <= 0) return false;
    out = out.subspan(count);
  }
  return true;
}

bool read_tiles(const Tiff& tiff, uint32_t width, uint32_t height, size_t size,
                std::span<uint8_t> out) {
  const auto tile_width = tiff_tag<uint32_t>(tiff, TIFFTAG_TILEWIDTH);
  const auto tile_height = tiff_tag<uint32_t>(tiff, TIFFTAG_TILELENGTH);
  if (!is_possible_frame_size(tile_width, tile_height)) return false;
  Bytes tile(size * tile_width * tile_height);
  for (uint32_t y = 0; y < height; y += tile_height) {
    for (uint32_t x = 0; x < width; x += tile_width) {
      if (TIFFReadEncodedTile(tiff.get(), TIFFComputeTile(tiff.get(), x, y, 0, 0), tile.data(),
                              std::ssize(tile)) < 0) {
        return false;
      }
      for (size_t row = 0; row < std::min(tile_height, height - y); ++row) {
        std::copy_n(&tile[row * tile_width * size], std::min(tile_width, width - x) * size,
                    &out[((y + row) * width + x) * size]);
      }
    }
  }
  return true;
}

}  // namespace

bool is_tiff(ByteSpan start) {
  using namespace std::string_view_literals;
  // TIFF and BigTIFF, each in both byte orders.
  const std::string_view magic = as_text(start).substr(0, 4);
  return magic == "II*\0"sv || magic == "MM\0*"sv || magic == "II+\0"sv || magic == "MM\0+"sv;
}

SweepHeader read_tiff_header(const std::filesystem::path& path) {
  const Bytes content = read_bytes(path);
  MemoryFile memory{content};
  const Tiff tiff = open_in_memory(memory);
  if (!tiff) throw InputError(path, "it is a damaged TIFF file");
  const auto width = tiff_tag<uint32_t>(tiff, TIFFTAG_IMAGEWIDTH);
  const auto height = tiff_tag<uint32_t>(tiff, TIFFTAG_IMAGELENGTH);
  if (!is_possible_frame_size(width, height)) throw InputError(path, kFrameSizeLimit);
  Panel panel{.width = static_cast<int>(width),
              .height = static_cast<int>(height),
              .trusted_max = kNoSaturationLimit,
              .gain_is_known = false};
  SweepHeader header;
  if (const char* text = tiff_tag<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION);
      text != nullptr && has_minicbf_lines(text)) {
    header = read_minicbf_header(text, panel.width, panel.height);
  } else {
    header.experiment.beam.wavelength = 0;
    header.experiment.scan.frames = {1, 1};
    header.missing.push_back({"--oscillation", "it has no rotation width"});
    panel.pixel_size = stated_pixel_size({}, {}, header);
    face_the_beam(panel, stated_beam_centre({}, {}, panel, header), stated_distance({}, header));
    header.experiment.detector.panels = {panel};
    header.notes.emplace_back("A TIFF file has no rotation axis; 1,0,0 is assumed (--axis).");
  }
  if (TIFFLastDirectory(tiff.get()) == 0) {
    header.notes.emplace_back(
        "The TIFF files have several images; only the first of each is read.");
  }
  return header;
}

PixelStorage read_tiff_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                              Frame& frame) {
  MemoryFile memory{content};
  const Tiff tiff = open_in_memory(memory);
  if (!tiff) throw InputError(path, "it is a damaged TIFF file");
  const auto width = tiff_tag<uint32_t>(tiff, TIFFTAG_IMAGEWIDTH);
  const auto height = tiff_tag<uint32_t>(tiff, TIFFTAG_IMAGELENGTH);
  const auto bits = tiff_tag<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  const auto format = tiff_tag<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  const PixelStorage storage{bits / 8U, format == SAMPLEFORMAT_INT, format == SAMPLEFORMAT_IEEEFP,
                             lowest};
  if (bits % 8 != 0 || !storage.is_supported() ||
      tiff_tag<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) != 1 ||
      !is_possible_frame_size(width, height)) {
    throw InputError(path, "this TIFF is not a greyscale image of 8, 16 or 32 bits");
  }
  const auto out = storage.prepare(frame, static_cast<int>(width), static_cast<int>(height));
  if (!(TIFFIsTiled(tiff.get()) != 0 ? read_tiles(tiff, width, height, storage.size, out)
                                     : read_strips(tiff, out))) {
    throw InputError(path, "its image is damaged or cut short");
  }
  storage.finish(out);
  return storage;
}

}  // namespace harker
