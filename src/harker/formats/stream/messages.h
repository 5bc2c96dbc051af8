// What a detector's stream says, in whichever protocol. docs/live.md lists the keys that are read.
#pragma once

#include <variant>

#include "harker/formats/codecs/chunk.h"
#include "harker/formats/codecs/pixel_storage.h"

namespace harker {

/// One image's pixels as an HDF5 chunk. The bytes are those of its message, unless it owns them.
struct PixelChunk {
  int width = 0, height = 0;
  PixelStorage storage;
  ChunkCodec codec = ChunkCodec::none;
  ByteSpan bytes;
  std::shared_ptr<const Bytes> owned;

  size_t unpacked_size() const { return storage.size * width * height; }
  void own(Bytes content) {
    owned = std::make_shared<const Bytes>(std::move(content));
    bytes = *owned;
  }
  /// Sets the size. An InputError if no frame can have it.
  void set_size(std::optional<double> columns, std::optional<double> rows);
  /// An InputError unless the bytes declare an image of this size, and could hold it.
  void check() const;
  /// The stored pixels; nothing if the chunk is damaged. Bitshuffle's element is by default a
  /// pixel.
  std::optional<Bytes> unpacked(size_t element_size = 0) const;
};

/// The sender's name for a series. The numbers come again when a detector is restarted.
struct SeriesId {
  uint64_t number = 0;
  std::string unique;

  bool operator==(const SeriesId&) const = default;
};

/// Lengths are in metres, the wavelength in angstroms, angles in degrees and times in seconds. Any
/// value may be absent or untrue, as in any header.
struct SeriesStart {
  SeriesId id;
  /// The number of images that the detector was armed for.
  std::optional<int> planned;
  std::optional<double> width, height;
  std::optional<double> wavelength, distance, beam_x, beam_y, pixel_x, pixel_y;
  std::optional<double> sensor_thickness, saturation, count_time, frame_time;
  std::string sensor_material, description, serial_number, date;
  /// The angles of the axis that rotates, and its direction in NeXus's frame if that is given.
  double start_angle = 0, increment = 0, two_theta = 0;
  std::optional<Vec3> axis;
  /// NXmx's pixel_mask, which owns its bytes.
  std::optional<PixelChunk> mask;
  std::vector<std::string> notes;

  void set_planned(std::optional<double> count);
  /// Takes an axis of the goniometer. The one with the largest increment is the one that rotates.
  void add_axis(std::string_view name, double start, double step, std::optional<Vec3> direction);
  /// Keeps a mask of 32-bit flags, compressed. Any other is left out, with a note.
  void set_mask(PixelChunk flags);
};

struct StreamImage {
  SeriesId series;
  /// The frame's number, from 1. Jungfraujoch may discard images, and then also numbers all that
  /// were exposed.
  int number = 0;
  std::optional<int> exposed_number;
  PixelChunk pixels;
};

struct SeriesEnd {
  SeriesId series;
};

/// The first alternative is a message, or a part of one, that asks for no action.
using StreamMessage = std::variant<std::monostate, SeriesStart, StreamImage, SeriesEnd>;

/// The frame number of an image's id, which counts from 0. An InputError if it is none.
int frame_number_of(std::optional<double> id);

}  // namespace harker
