#include "harker/formats/stream/cbor.h"
#include "harker/formats/stream/stream_v2.h"

namespace harker {
namespace {

constexpr std::string_view kSentChannel = "threshold_1";

// DECTRIS's own parser wants the tag, a map of definite length, and the type first.
CborWriter begin_message(std::string_view type, const SeriesId& series, size_t more_pairs) {
  CborWriter out;
  out.tag(kCborMessageTag).map(3 + more_pairs).text("type").text(type);
  out.text("series_id").whole(series.number).text("series_unique_id").text(series.unique);
  return out;
}

void write_channel(const PixelChunk& chunk, CborWriter& out) {
  out.map(1).text(kSentChannel).tag(kRowMajorTag).array(2);
  out.array(2).whole(chunk.height).whole(chunk.width);
  out.tag(chunk.storage.size == 2 ? kUint16Tag : kUint32Tag).tag(kCompressionTag).array(3);
  out.text("bslz4").whole(chunk.storage.size).bytes(chunk.bytes);
}

}  // namespace

SeriesStart start_message_of(const Experiment& experiment, const SeriesId& id) {
  const Panel& panel = experiment.detector.panels.front();
  const Pixels centre = experiment.beam_centre().value_or(Pixels());
  return {.id = id,
          .planned = experiment.scan.frames.count(),
          .width = panel.width,
          .height = panel.height,
          .wavelength = experiment.beam.wavelength,
          .distance = panel.distance() / 1000,
          .beam_x = centre.x,
          .beam_y = centre.y,
          .pixel_x = panel.pixel_size.x / 1000,
          .pixel_y = panel.pixel_size.y / 1000,
          .sensor_thickness = panel.thickness / 1000,
          .saturation = panel.trusted_max,
          .sensor_material = panel.parallax ? panel.material : "",
          .start_angle = degrees(experiment.scan.start),
          .increment = degrees(experiment.scan.width)};
}

PixelChunk chunk_of(const Frame& frame) {
  return frame.visit([&]<class Pixel>(const Pixel* pixels) {
    PixelChunk chunk{frame.width(), frame.height(), {sizeof(Pixel)}, ChunkCodec::bitshuffle_lz4};
    chunk.own(encode_bitshuffle_lz4(
        {reinterpret_cast<const uint8_t*>(pixels), chunk.unpacked_size()}, sizeof(Pixel)));
    return chunk;
  });
}

Bytes encode_stream_v2(const SeriesStart& start) {
  using Field = std::pair<const char*, std::optional<double>>;
  std::vector<Field> wholes{{"number_of_images", start.planned},
                            {"image_size_x", start.width},
                            {"image_size_y", start.height},
                            {"saturation_value", start.saturation}};
  std::vector<Field> reals{
      {"incident_wavelength", start.wavelength}, {"beam_center_x", start.beam_x},
      {"beam_center_y", start.beam_y},           {"pixel_size_x", start.pixel_x},
      {"pixel_size_y", start.pixel_y},           {"sensor_thickness", start.sensor_thickness},
      {"count_time", start.count_time},          {"frame_time", start.frame_time}};
  for (auto* fields : {&wholes, &reals}) {
    std::erase_if(*fields, [](const Field& field) { return !field.second; });
  }
  CborWriter out =
      begin_message("start", start.id, wholes.size() + reals.size() + (start.mask ? 6 : 5));
  for (const auto& [key, value] : wholes) out.text(key).whole(std::llround(value.value_or(0)));
  for (const auto& [key, value] : reals) out.text(key).real(value.value_or(0));
  out.text("channels").array(1).text(kSentChannel);
  out.text("sensor_material").text(start.sensor_material);
  out.text("detector_description").text(start.description);
  out.text("detector_translation").array(3);
  out.real(start.beam_x.value_or(0) * start.pixel_x.value_or(0));
  out.real(start.beam_y.value_or(0) * start.pixel_y.value_or(0)).real(-start.distance.value_or(0));
  out.text("goniometer").map(1).text("omega").map(2);
  out.text("start").real(start.start_angle).text("increment").real(start.increment);
  if (start.mask) write_channel(*start.mask, out.text("pixel_mask"));
  return out.take();
}

Bytes encode_stream_v2(const StreamImage& image) {
  CborWriter out = begin_message("image", image.series, 2);
  write_channel(image.pixels, out.text("image_id").whole(image.number - 1).text("data"));
  return out.take();
}

Bytes encode_stream_v2(const SeriesEnd& end) { return begin_message("end", end.series, 0).take(); }

}  // namespace harker
