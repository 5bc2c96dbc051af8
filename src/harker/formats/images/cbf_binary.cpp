// A CBF's binary section: its MIME header and its pixels.
#include <fmt/core.h>

#include <cstring>

#include "harker/formats/bytes/text.h"
#include "harker/formats/codecs/byte_offset.h"
#include "harker/formats/codecs/packed.h"
#include "harker/formats/images/cbf.h"

namespace harker {
namespace {

constexpr const char* kCbfCutShort = "its image is cut short";
constexpr std::string_view kMimeBoundary = "--CIF-BINARY-FORMAT-SECTION--";
constexpr std::string_view kDataMark = "\x0c\x1a\x04\xd5";

class CbfStream : public PixelStream {
 public:
  CbfStream(std::filesystem::path path, const CbfBinary& binary, ByteSpan content, int lowest)
      : path_(std::move(path)),
        storage_(binary.storage.with_lowest(lowest)),
        reader_{content.subspan(binary.data)},
        shape_{binary.width, binary.height, true, static_cast<size_t>(binary.width)} {}

  Shape shape() const override { return shape_; }
  size_t next(uint8_t* pixels) override {
    if (!reader_.read({reinterpret_cast<uint32_t*>(pixels), shape_.longest_piece})) {
      throw FrameFault(FrameFault::Kind::unreadable, InputError(path_, kCbfCutShort).what());
    }
    storage_.finish({pixels, shape_.longest_piece * sizeof(uint32_t)});
    return shape_.longest_piece * sizeof(uint32_t);
  }

 private:
  std::filesystem::path path_;
  PixelStorage storage_;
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

  const std::string_view conversions = value_of("conversions=");
  const std::string_view type = value_of("x-binary-element-type:");
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (has(conversions, "byte_offset")) compression = Compression::byte_offset;
  if (has(conversions, "packed")) {
    compression = has(conversions, "v2") ? Compression::packed_v2 : Compression::packed;
  }
  const bool is_plain = compression == Compression::none;
  is_flat = has(mime, "\"flat\"");
  storage = {.size = has(type, "16-bit") ? 2U : (has(type, "8-bit") ? 1U : 4U),
             .is_signed = !has(type, "unsigned"),
             .is_float = has(type, "real"),
             .is_swapped = is_plain && has(mime, "big_endian")};
  if ((is_plain && !conversions.empty() && !has(conversions, "none")) || has(type, "64-bit") ||
      has(type, "complex") || (storage.is_float && (!is_plain || storage.size != 4))) {
    throw InputError(path,
                     fmt::format("its pixels are {} {}; only those of up to 32 bits, plain or "
                                 "with byte-offset or packed compression, can be read",
                                 type, conversions));
  }
}

PixelStorage read_cbf_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                             Frame& frame) {
  using enum CbfBinary::Compression;
  const CbfBinary binary(path, content);
  const PixelStorage storage = binary.storage.with_lowest(lowest);
  const ByteSpan bytes = content.subspan(binary.data);
  if (binary.compression == none) {
    if (!storage.decode(bytes, binary.width, binary.height, frame)) {
      throw InputError(path, kCbfCutShort);
    }
    return storage;
  }
  // Packing takes at least 6 bits for 128 pixels.
  const size_t count = size_t{1} * binary.width * binary.height;
  if (bytes.size() < (binary.compression == byte_offset ? count : count / 171)) {
    throw InputError(path, kCbfCutShort);
  }
  const std::span<uint8_t> out = storage.prepare(frame, binary.width, binary.height);
  // Narrow pixels wrap around, so the sums are formed in 32 bits and then cut to size.
  std::vector<uint32_t> sums(storage.size < 4 ? count : 0);
  const std::span pixels(sums.empty() ? reinterpret_cast<uint32_t*>(out.data()) : sums.data(),
                         count);
  const PackedLayout layout{static_cast<size_t>(binary.width), 8 * storage.size,
                            binary.compression == packed_v2, binary.is_flat};
  if (!(binary.compression == byte_offset ? ByteOffsetReader{bytes}.read(pixels)
                                          : decode_packed(layout, bytes, pixels))) {
    throw InputError(path, kCbfCutShort);
  }
  for (size_t at = 0; at < sums.size(); ++at) {
    std::memcpy(&out[at * storage.size], &sums[at], storage.size);
  }
  storage.finish(out);
  return storage;
}

std::unique_ptr<PixelStream> stream_cbf_pixels(const std::filesystem::path& path, ByteSpan content,
                                               int lowest) {
  const CbfBinary binary(path, content);
  if (binary.compression != CbfBinary::Compression::byte_offset || binary.storage.size != 4) {
    return nullptr;
  }
  return std::make_unique<CbfStream>(path, binary, content, lowest);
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
