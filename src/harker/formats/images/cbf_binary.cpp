// A CBF's binary section: its MIME header and its pixels.
#include <fmt/core.h>

#include <cstring>

#include "harker/formats/bytes/text.h"
#include "harker/formats/codecs/byte_offset.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/cbf.h"

namespace harker {
namespace {

constexpr const char* kCbfCutShort = "its image is cut short";
constexpr std::string_view kMimeBoundary = "--CIF-BINARY-FORMAT-SECTION--";
constexpr std::string_view kDataMark = "\x0c\x1a\x04\xd5";

class CbfStream : public PixelStream {
 public:
  CbfStream(std::filesystem::path path, const CbfBinary& binary, ByteSpan content)
      : path_(std::move(path)),
        reader_{content.subspan(binary.data)},
        shape_{binary.width, binary.height, true, static_cast<size_t>(binary.width)} {}

  Shape shape() const override { return shape_; }
  size_t next(uint8_t* pixels) override {
    if (!reader_.read({reinterpret_cast<uint32_t*>(pixels), shape_.longest_piece})) {
      throw FrameFault(FrameFault::Kind::unreadable, InputError(path_, kCbfCutShort).what());
    }
    return shape_.longest_piece * sizeof(uint32_t);
  }

 private:
  std::filesystem::path path_;
  ByteOffsetReader reader_;
  Shape shape_;
};

}  // namespace

CbfBinary::CbfBinary(const std::filesystem::path& path, ByteSpan content)
    : section(as_text(content).find(kMimeBoundary)) {
  const size_t mark = as_text(content).find(kDataMark, section);
  if (mark == std::string_view::npos) throw InputError(path, "this CBF file has no binary image");
  data = mark + kDataMark.size();
  const std::string mime = lower_case(as_text(content).substr(section, mark - section));
  const auto value_of = [&](const std::string& key) {
    const size_t at = mime.find(key);
    if (at == std::string::npos) return std::string_view();
    const size_t from = at + key.size();
    return trimmed(std::string_view(mime).substr(from, mime.find('\n', from) - from));
  };
  const double fast = parse_number(value_of("x-binary-size-fastest-dimension:")).value_or(0);
  const double slow = parse_number(value_of("x-binary-size-second-dimension:")).value_or(0);
  if (!is_possible_frame_size(fast, slow)) {
    throw InputError(path, "the size of its image is absent or impossible");
  }
  width = static_cast<int>(fast);
  height = static_cast<int>(slow);

  const std::string_view compression = value_of("conversions=");
  const std::string_view type = value_of("x-binary-element-type:");
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  is_byte_offset = has(compression, "byte_offset");
  is_signed = !has(type, "unsigned");
  element_size = has(type, "16-bit") ? 2 : (has(type, "8-bit") ? 1 : 4);
  if ((!is_byte_offset && !compression.empty() && !has(compression, "none")) || has(type, "real") ||
      has(type, "64-bit") || (!is_byte_offset && has(mime, "big_endian"))) {
    throw InputError(path,
                     fmt::format("its pixels are {} {}; only little-endian integers, plain or with "
                                 "byte-offset compression, can be read",
                                 type, compression));
  }
}

void read_cbf_pixels(const std::filesystem::path& path, ByteSpan content, Frame& frame) {
  const CbfBinary binary(path, content);
  const ByteSpan bytes = content.subspan(binary.data);
  const size_t min_bytes =
      size_t{1} * binary.width * binary.height * (binary.is_byte_offset ? 1 : binary.element_size);
  if (bytes.size() < min_bytes ||
      (binary.is_byte_offset &&
       !ByteOffsetReader{bytes}.read(frame.reset<uint32_t>(binary.width, binary.height)))) {
    throw InputError(path, kCbfCutShort);
  }
  if (binary.is_byte_offset) return;
  const PixelStorage storage{binary.element_size, binary.is_signed};
  const std::span<uint8_t> out = storage.prepare(frame, binary.width, binary.height);
  std::memcpy(out.data(), bytes.data(), out.size());
  storage.finish(out);
}

std::unique_ptr<PixelStream> stream_cbf_pixels(const std::filesystem::path& path,
                                               ByteSpan content) {
  const CbfBinary binary(path, content);
  return binary.is_byte_offset ? std::make_unique<CbfStream>(path, binary, content) : nullptr;
}

std::string cbf_binary_section(std::span<const int32_t> pixels, int width, int height) {
  std::string packed;
  int64_t previous = 0;
  for (const int32_t pixel : pixels) {
    const int64_t difference = pixel - previous;
    previous = pixel;
    for (int size = 1; size <= 8; size *= 2) {
      const int64_t lowest = INT64_MIN >> (64 - 8 * size);
      const bool fits = difference > lowest && difference <= -(lowest + 1);
      packed.append(reinterpret_cast<const char*>(fits ? &difference : &lowest), size);
      if (fits) break;
    }
  }
  return fmt::format(
      "{0}\r\nContent-Type: application/octet-stream;\r\n     conversions=\"x-CBF_BYTE_OFFSET\"\r\n"
      "Content-Transfer-Encoding: BINARY\r\nX-Binary-Size: {1}\r\nX-Binary-ID: 1\r\n"
      "X-Binary-Element-Type: \"signed 32-bit integer\"\r\nX-Binary-Element-Byte-Order: "
      "LITTLE_ENDIAN\r\n"
      "X-Binary-Number-of-Elements: {2}\r\nX-Binary-Size-Fastest-Dimension: {3}\r\n"
      "X-Binary-Size-Second-Dimension: {4}\r\nX-Binary-Size-Padding: 0\r\n\r\n{5}{6}\r\n{0}--\r\n",
      kMimeBoundary, packed.size(), pixels.size(), width, height, kDataMark, packed);
}

}  // namespace harker
