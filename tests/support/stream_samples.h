// Stream messages, written byte by byte from the protocols' descriptions and not by our encoder.
#pragma once

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "harker/formats/codecs/chunk.h"

namespace harker::test::cbor {

inline std::string head(int major, uint64_t value) {
  const int size = value < 24 ? 0 : (value < 256 ? 1 : (value < 65536 ? 2 : 8));
  const auto low = size == 0 ? static_cast<int>(value) : 23 + std::bit_width<unsigned>(size);
  std::string bytes(1, static_cast<char>(major << 5 | low));
  for (int n = size - 1; n >= 0; --n) bytes += static_cast<char>(value >> (8 * n));
  return bytes;
}

inline std::string whole(uint64_t value) { return head(0, value); }
inline std::string bytes(const std::string& content) { return head(2, content.size()) + content; }
inline std::string text(const std::string& content) { return head(3, content.size()) + content; }
inline std::string tag(uint64_t number, const std::string& item) { return head(6, number) + item; }
inline std::string real(double value) {
  return "\xfb" + head(0, std::bit_cast<uint64_t>(value)).substr(1);
}

inline std::string array(const std::vector<std::string>& items) {
  return std::accumulate(items.begin(), items.end(), head(4, items.size()));
}

using Fields = std::vector<std::pair<std::string, std::string>>;
inline std::string map(const Fields& fields) {
  std::string all = head(5, fields.size());
  for (const auto& [key, value] : fields) all += text(key) + value;
  return all;
}

inline std::string message(const std::string& type, int series, Fields fields = {}) {
  fields.insert(fields.begin(), {{"type", text(type)}, {"series_id", whole(series)}});
  return tag(55799, map(fields));
}

inline std::string bslz4(const std::string& pixels, size_t element_size) {
  const Bytes plain(pixels.begin(), pixels.end());
  return std::string(as_text(encode_bitshuffle_lz4(plain, element_size)));
}

inline std::string compressed(const std::string& pixels, size_t element_size) {
  return tag(56500,
             array({text("bslz4"), whole(element_size), bytes(bslz4(pixels, element_size))}));
}

inline constexpr int kWidth = 16, kHeight = 6;

inline std::string picture(uint64_t type, const std::string& content) {
  return tag(40, array({array({whole(kHeight), whole(kWidth)}), tag(type, content)}));
}

/// Little-endian 16-bit pixels, each its index plus the offset.
inline std::string ramp(int offset) {
  std::string pixels;
  for (int value = offset; value < offset + kWidth * kHeight; ++value) {
    pixels += {static_cast<char>(value), static_cast<char>(value >> 8)};
  }
  return pixels;
}

inline std::string image(int series, int id, const std::string& picture) {
  return message("image", series,
                 {{"image_id", whole(id)}, {"data", map({{"threshold_1", picture}})}});
}
inline std::string image(int series, int id) {
  return image(series, id, picture(69, compressed(ramp(100 * series + id), 2)));
}

/// The fields come before the usual ones, and so replace them.
inline std::string start(int series, int count, Fields fields = {}) {
  const std::string omega = map({{"start", whole(10)}, {"increment", real(0.5)}});
  fields.insert(fields.end(), {{"number_of_images", whole(count)},
                               {"incident_wavelength", real(0.9)},
                               {"beam_center_x", real(7.5)},
                               {"beam_center_y", whole(2)},
                               {"pixel_size_x", real(75e-6)},
                               {"pixel_size_y", real(75e-6)},
                               {"detector_translation", array({whole(0), whole(0), real(-0.12)})},
                               {"goniometer", map({{"omega", omega}})}});
  return message("start", series, fields);
}

/// The parts of a header with a mask, an image and an end of Stream V1.
inline std::vector<std::string> v1_parts(const std::string& encoding, const std::string& content) {
  std::string flags(4UL * kWidth * kHeight, '\0');
  flags[12] = 2;
  const std::string settings =
      R"({"wavelength":0.98,"detector_distance":0.15,"nimages":5,"ntrigger":2,)"
      R"("trigger_mode":"exts","omega_start":3,"omega_increment":0.1,"beam_center_x":8})";
  return {R"({"htype":"dheader-1.0","series":4,"header_detail":"all"})",
          settings,
          R"({"htype":"dflatfield-1.0","shape":[16,6],"type":"float32"})",
          flags,
          R"({"htype":"dpixelmask-1.0","shape":[16,6],"type":"uint32"})",
          flags,
          R"({"htype":"dimage-1.0","series":4,"frame":2,"hash":""})",
          fmt::format(R"({{"htype":"dimage_d-1.0","shape":[16,6],"type":"uint16",)"
                      R"("encoding":"{}","size":{}}})",
                      encoding, content.size()),
          content,
          R"({"htype":"dconfig-1.0","start_time":0,"stop_time":1,"real_time":1})",
          R"({"htype":"dseries_end-1.0","series":4})"};
}

inline ByteSpan span_of(std::string_view part) {
  return {reinterpret_cast<const uint8_t*>(part.data()), part.size()};
}

}  // namespace harker::test::cbor
