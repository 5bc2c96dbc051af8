#include "harker/formats/stream/stream_v2.h"

#include "harker/core/error.h"
#include "harker/experiment/beam.h"
#include "harker/formats/stream/cbor.h"

namespace harker {
namespace {

// Names and descriptions are cut to this length, since they go into every file and log.
constexpr size_t kLongestStreamText = 200;

std::string short_text(const CborItem& item) {
  return std::string(
      (item.kind == CborItem::Kind::tag ? item.at(0) : item).text().substr(0, kLongestStreamText));
}

SeriesId series_of(const CborItem& message) {
  return {message["series_id"].whole, short_text(message["series_unique_id"])};
}

// The little-endian typed arrays of RFC 8746 that detectors send.
PixelStorage storage_of_tag(const CborItem& typed) {
  switch (typed.kind == CborItem::Kind::tag ? typed.whole : 0) {
    case 64:
    case 68:
      return {1};
    case kUint16Tag:
      return {2};
    case kUint32Tag:
      return {4};
    case 72:
      return {1, true};
    case 77:
      return {2, true};
    case 78:
      return {4, true};
    case 85:
      return {4, false, true};
    default:
      throw InputError("its pixels are not little-endian numbers of 8, 16 or 32 bits");
  }
}

ChunkCodec codec_named(std::string_view name) {
  if (name == "bslz4") return ChunkCodec::bitshuffle_lz4;
  if (name == "bszstd") return ChunkCodec::bitshuffle_zstd;
  if (name == "lz4") return ChunkCodec::lz4;
  throw InputError("its compression is not bslz4, bszstd or lz4");
}

PixelChunk chunk_in(const CborItem& array) {
  if (!array.is_tag(kRowMajorTag)) throw InputError("it has no image in rows");
  const CborItem &shape = array.at(0).at(0), &typed = array.at(0).at(1), &content = typed.at(0);
  PixelChunk chunk{.storage = storage_of_tag(typed), .bytes = content.bytes};
  chunk.set_size(shape.at(1).number(), shape.at(0).number());
  if (content.is_tag(kCompressionTag)) {
    chunk.codec = codec_named(content.at(0).at(0).text());
    chunk.bytes = content.at(0).at(2).bytes;
  }
  chunk.check();
  // HDF5's filter shuffles whole pixels, so a chunk that was shuffled otherwise is unpacked.
  const uint64_t element_size = content.at(0).at(1).whole;
  if (is_bitshuffle(chunk.codec) && element_size != chunk.storage.size) {
    std::optional<Bytes> plain = element_size <= 8 ? chunk.unpacked(element_size) : std::nullopt;
    if (!plain) throw InputError("its pixels are damaged");
    chunk.own(std::move(*plain));
    chunk.codec = ChunkCodec::none;
  }
  return chunk;
}

// The lowest energy threshold counts every photon. Jungfraujoch has one channel, of another name.
constexpr std::string_view kUsualChannel = "threshold_1";

const CborItem& chosen_channel(const CborItem& channels) {
  const CborItem& usual = channels[kUsualChannel];
  return usual.kind != CborItem::Kind::other ? usual : channels.at(1);
}

std::optional<Vec3> direction_of(const CborItem& list) {
  const Vec3 v{list.at(0).number().value_or(0), list.at(1).number().value_or(0),
               list.at(2).number().value_or(0)};
  return v.length() > 0 && std::isfinite(v.length()) ? std::optional(v.unit()) : std::nullopt;
}

void read_v2_geometry(const CborItem& message, SeriesStart& start) {
  start.wavelength = message["incident_wavelength"].number();
  if (const auto energy = message["incident_energy"].number(); !start.wavelength && energy > 0) {
    start.wavelength = kHcEvAngstrom / energy.value_or(1);
  }
  start.distance = message["detector_distance"].number();
  if (!start.distance) start.distance = message["detector_translation"].at(2).number();
  start.beam_x = message["beam_center_x"].number();
  start.beam_y = message["beam_center_y"].number();
  start.pixel_x = message["pixel_size_x"].number();
  start.pixel_y = message["pixel_size_y"].number();
  const CborItem& axes = message["goniometer"];
  for (size_t n = 0; n < axes.items.size(); n += 2) {
    const CborItem& axis = axes.at(n + 1);
    start.add_axis(axes.at(n).text(), axis["start"].number().value_or(0),
                   axis["increment"].number().value_or(0), direction_of(axis["axis"]));
  }
}

SeriesStart v2_start(const CborItem& message) {
  SeriesStart start{.id = series_of(message),
                    .width = message["image_size_x"].number(),
                    .height = message["image_size_y"].number(),
                    .sensor_thickness = message["sensor_thickness"].number(),
                    .saturation = message["saturation_value"].number(),
                    .count_time = message["count_time"].number(),
                    .frame_time = message["frame_time"].number(),
                    .sensor_material = short_text(message["sensor_material"]),
                    .description = short_text(message["detector_description"]),
                    .serial_number = short_text(message["detector_serial_number"]),
                    .date = short_text(message["arm_date"])};
  start.set_planned(message["number_of_images"].number());
  read_v2_geometry(message, start);
  if (const auto& channels = message["channels"].items; channels.size() > 1) {
    const bool has_usual = std::ranges::count(channels, kUsualChannel, &CborItem::text) > 0;
    start.notes.push_back("Of the stream's channels, only " +
                          (has_usual ? std::string(kUsualChannel) : short_text(channels[0])) +
                          " is saved and read.");
  }
  if (message["pixel_mask"].items.empty()) return start;
  try {
    start.set_mask(chunk_in(chosen_channel(message["pixel_mask"])));
  } catch (const InputError&) {
    start.set_mask({});
  }
  return start;
}

StreamImage v2_image(const CborItem& message) {
  StreamImage image{series_of(message), frame_number_of(message["image_id"].number())};
  if (const auto exposed = message["original_image_id"].number()) {
    image.exposed_number = frame_number_of(exposed);
  }
  image.pixels = chunk_in(chosen_channel(message["data"]));
  return image;
}

}  // namespace

StreamMessage decode_stream_v2(ByteSpan message) {
  const CborItem root = parse_cbor(message);
  const CborItem& fields = root.is_tag(kCborMessageTag) ? root.at(0) : root;
  const std::string_view type = fields["type"].text();
  if (type == "start") return v2_start(fields);
  if (type == "image") return v2_image(fields);
  if (type == "end") return SeriesEnd{series_of(fields)};
  if (type.empty()) throw InputError("it has no type");
  return {};
}

}  // namespace harker
