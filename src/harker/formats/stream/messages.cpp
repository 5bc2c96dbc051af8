#include "harker/formats/stream/messages.h"

#include "harker/core/error.h"

namespace harker {

void PixelChunk::set_size(std::optional<double> columns, std::optional<double> rows) {
  if (!is_possible_frame_size(columns.value_or(0), rows.value_or(0))) {
    throw InputError(std::string("its image has no possible size: ") + kFrameSizeLimit);
  }
  width = static_cast<int>(columns.value_or(0));
  height = static_cast<int>(rows.value_or(0));
}

void PixelChunk::check() const {
  // LZ4 shrinks a blank image 255 times, and Zstandard in bitshuffle's blocks under 1000 times.
  constexpr size_t kMaxCompression = 2000;
  if ((codec == ChunkCodec::none ? bytes.size() : declared_size(bytes)) != unpacked_size() ||
      bytes.size() < unpacked_size() / kMaxCompression ||
      bytes.size() >= 2 * unpacked_size() + 4096) {
    throw InputError("its pixels do not fit the size of its image");
  }
}

std::optional<Bytes> PixelChunk::unpacked(size_t element_size) const {
  Bytes pixels(unpacked_size());
  if (!decode_chunk(codec, bytes, element_size > 0 ? element_size : storage.size, pixels)) {
    return std::nullopt;
  }
  return pixels;
}

void SeriesStart::set_planned(std::optional<double> count) {
  // A detector that runs freely is armed for as many images as it can count.
  if (count && *count >= 1 && *count <= kMaxFrames) planned = static_cast<int>(*count);
}

void SeriesStart::add_axis(std::string_view name, double start, double step,
                           std::optional<Vec3> direction) {
  if (name == "two_theta") {
    two_theta = start;
  } else if (std::abs(step) > std::abs(increment)) {
    start_angle = start;
    increment = step;
    axis = direction;
  }
}

void SeriesStart::set_mask(PixelChunk flags) {
  const std::optional<Bytes> plain = flags.unpacked();
  if (!plain || flags.storage.size != 4 || flags.storage.is_float) {
    notes.emplace_back("The stream's pixel mask cannot be read, and is not applied (--mask).");
    return;
  }
  flags.own(flags.codec == ChunkCodec::bitshuffle_lz4
                ? Bytes(flags.bytes.begin(), flags.bytes.end())
                : encode_bitshuffle_lz4(*plain, 4));
  flags.codec = ChunkCodec::bitshuffle_lz4;
  mask = std::move(flags);
}

int frame_number_of(std::optional<double> id) {
  if (!id || *id < 0 || *id >= kMaxFrames || *id != std::floor(*id)) {
    throw InputError("its image has no number from 0 to 9,999,999");
  }
  return static_cast<int>(*id) + 1;
}

}  // namespace harker
