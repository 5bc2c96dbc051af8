#include "harker/formats/stream/stream_decoder.h"

#include <nlohmann/json.hpp>

#include "harker/core/error.h"
#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/stream/stream_v2.h"

namespace harker {
namespace {

using V1Json = nlohmann::json;

// The detector's whole configuration is some kilobytes.
constexpr size_t kLongestV1Json = 1 << 20, kLongestV1Text = 200;

std::optional<double> v1_number(const V1Json& value) {
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

std::optional<double> v1_number(const V1Json& json, const std::string& key) {
  return json.contains(key) ? v1_number(json[key]) : std::nullopt;
}

std::string v1_text(const V1Json& json, const char* key) {
  return json.contains(key) && json[key].is_string()
             ? json[key].get<std::string>().substr(0, kLongestV1Text)
             : "";
}

SeriesId v1_series(const V1Json& json) {
  return {static_cast<uint64_t>(std::clamp(v1_number(json, "series").value_or(0), 0.0, 1e18))};
}

void read_configuration(const V1Json& json, SeriesStart& start) {
  for (const auto& [key, value] : {std::pair{"x_pixels_in_detector", &start.width},
                                   {"y_pixels_in_detector", &start.height},
                                   {"wavelength", &start.wavelength},
                                   {"detector_distance", &start.distance},
                                   {"beam_center_x", &start.beam_x},
                                   {"beam_center_y", &start.beam_y},
                                   {"x_pixel_size", &start.pixel_x},
                                   {"y_pixel_size", &start.pixel_y},
                                   {"sensor_thickness", &start.sensor_thickness},
                                   {"countrate_correction_count_cutoff", &start.saturation},
                                   {"count_time", &start.count_time},
                                   {"frame_time", &start.frame_time}}) {
    *value = v1_number(json, key);
  }
  start.sensor_material = v1_text(json, "sensor_material");
  start.description = v1_text(json, "description");
  start.serial_number = v1_text(json, "detector_number");
  start.date = v1_text(json, "data_collection_date");
  // In the modes inte and exte, each trigger gives one image.
  const double each =
      v1_text(json, "trigger_mode").ends_with('e') ? 1 : v1_number(json, "nimages").value_or(0);
  start.set_planned(each * v1_number(json, "ntrigger").value_or(1));
  for (const std::string axis : {"omega", "phi", "chi", "kappa", "two_theta"}) {
    start.add_axis(axis, v1_number(json, axis + "_start").value_or(0),
                   v1_number(json, axis + "_increment").value_or(0), std::nullopt);
  }
}

// Stream V1 gives the fast side first.
PixelChunk announced_chunk(const V1Json& json) {
  static const std::map<std::string, PixelStorage> kTypes{{"uint8", {1}},
                                                          {"uint16", {2}},
                                                          {"uint32", {4}},
                                                          {"int8", {1, true}},
                                                          {"int16", {2, true}},
                                                          {"int32", {4, true}},
                                                          {"float32", {4, false, true}}};
  const auto type = kTypes.find(v1_text(json, "type"));
  if (type == kTypes.end()) throw InputError("its pixels are not numbers of 8, 16 or 32 bits");
  PixelChunk chunk{.storage = type->second};
  const bool has_shape =
      json.contains("shape") && json["shape"].is_array() && json["shape"].size() >= 2;
  chunk.set_size(has_shape ? v1_number(json["shape"][0]) : 0,
                 has_shape ? v1_number(json["shape"][1]) : 0);
  const std::string encoding = v1_text(json, "encoding");
  if (encoding == "bs" + std::to_string(8 * chunk.storage.size) + "-lz4<") {
    chunk.codec = ChunkCodec::bitshuffle_lz4;
  } else if (encoding == "lz4<") {
    chunk.codec = ChunkCodec::lz4;
  } else if (!encoding.empty() && encoding != "<") {
    throw InputError("its encoding is not bitshuffle-LZ4, LZ4 or plain little-endian");
  }
  return chunk;
}

// Stream V1's LZ4 is one bare block, which HDF5's filter takes with a header in front. The filter
// would take a block that is exactly as long as its pixels for plain ones.
Bytes as_lz4_chunk(ByteSpan block, size_t unpacked_size) {
  if (block.size() == unpacked_size) throw InputError("its LZ4 block is as long as its pixels");
  Bytes chunk;
  append_big_endian(unpacked_size, 8, chunk);
  append_big_endian(unpacked_size, 4, chunk);
  append_big_endian(block.size(), 4, chunk);
  chunk.insert(chunk.end(), block.begin(), block.end());
  return chunk;
}

bool is_json_object(ByteSpan part) {
  return part.size() <= kLongestV1Json && as_text(part).starts_with('{') && V1Json::accept(part);
}

}  // namespace

StreamMessage StreamDecoder::with_pixels(ByteSpan part) {
  std::optional<StreamImage> image = std::exchange(image_, std::nullopt);
  if (!image) throw InputError("its pixels came without their number");
  if (announced_size_ > 0 && part.size() != announced_size_) throw InputError("it is cut short");
  PixelChunk& pixels = image->pixels = announced_;
  pixels.bytes = part;
  if (pixels.codec == ChunkCodec::lz4) pixels.own(as_lz4_chunk(part, pixels.unpacked_size()));
  pixels.check();
  return std::move(*image);
}

StreamMessage StreamDecoder::decode_json(std::string_view text, Next expected, bool is_first_part) {
  const V1Json json = V1Json::parse(text, nullptr, false);
  const std::string type = v1_text(json, "htype");
  if (type.empty() && expected == Next::configuration) {
    read_configuration(json, start_);
    return start_;
  }
  if (type.starts_with("dheader-")) {
    if (v1_text(json, "header_detail") != "none") next_ = Next::configuration;
    return start_ = {v1_series(json)};
  }
  if (type.starts_with("dseries_end-")) return SeriesEnd{v1_series(json)};
  if (type.starts_with("dimage-")) {
    image_.reset();
    image_ = {v1_series(json), frame_number_of(v1_number(json, "frame"))};
  } else if (type.starts_with("dimage_d-")) {
    announced_ = announced_chunk(json);
    announced_size_ =
        static_cast<size_t>(std::clamp(v1_number(json, "size").value_or(0), 0., 1e18));
    next_ = Next::pixels;
  } else if (type.starts_with("dpixelmask-")) {
    announced_ = announced_chunk(json);
    next_ = Next::mask;
  } else if (type.starts_with("dflatfield-") || type.starts_with("dcountrate_table-")) {
    next_ = Next::table;
  } else if (type.empty() && is_first_part) {
    throw InputError("it has no type");
  }
  return {};
}

StreamMessage StreamDecoder::decode(ByteSpan part, bool is_first_part) {
  const Next expected = std::exchange(next_, Next::anything);
  if (is_first_part) may_have_appendix_ = false;
  if (is_json_object(part)) {
    may_have_appendix_ = true;
    return decode_json(as_text(part), expected, is_first_part);
  }
  if (expected == Next::pixels) return with_pixels(part);
  if (expected == Next::mask) {
    announced_.bytes = part;
    start_.set_mask(part.size() == announced_.unpacked_size() ? announced_ : PixelChunk());
    return start_;
  }
  if (expected == Next::table || may_have_appendix_) return {};
  return decode_stream_v2(part);
}

}  // namespace harker
