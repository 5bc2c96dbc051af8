// The table of image formats. docs/extending.md tells how to add one.
#pragma once

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/crystfel/image_list.h"
#include "harker/formats/images/stored_frames.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

struct CrystfelGeom;

/// How a format is recognised and read. A format leaves null the readers that it does not have.
/// `start` is the first 64 kB of a file and `content` all of it, both decompressed.
struct ImageFormat {
  using Path = const std::filesystem::path&;

  const char* name = "";
  /// A folder stands for its files with the first of these endings, over all rows, that any has.
  std::vector<std::string_view> folder_endings;
  /// Inputs with these endings are sorted without being opened: text formats have no signature, and
  /// frames come in thousands. A frame's content still chooses its reader.
  std::vector<std::string_view> own_endings;

  /// The test of a file's content.
  bool (*has_signature)(ByteSpan start) = nullptr;
  /// A further test, where several formats share a container.
  bool (*has_structure)(Path) = nullptr;

  /// Readers for a format with one file for each frame. Streaming is optional, and only saves time.
  SweepHeader (*read_frame_header)(Path, ByteSpan start) = nullptr;
  /// These apply `lowest` as PixelStorage does, and the first returns how the pixels were stored.
  PixelStorage (*read_pixels)(Path, ByteSpan content, int lowest, Frame&) = nullptr;
  std::unique_ptr<PixelStream> (*stream_pixels)(Path, ByteSpan content, int lowest) = nullptr;

  /// Readers for a file that describes whole sweeps, and for one that holds its frames.
  std::vector<SweepHeader> (*read_sweep_header)(Path) = nullptr;
  std::unique_ptr<StoredFrames> (*open_stack)(Path) = nullptr;
  /// Tells a stack from a single frame, in a format that has both kinds of reader.
  bool (*is_stack)(Path, ByteSpan start) = nullptr;

  /// The reader for stills that only a CrystFEL geometry file describes. It takes all the inputs.
  std::vector<SweepHeader> (*read_events)(const std::vector<ListedImage>&,
                                          const CrystfelGeom&) = nullptr;
  /// The reader for a file that names other files.
  std::vector<ListedImage> (*read_list)(Path) = nullptr;
};

const std::vector<ImageFormat>& image_formats();

/// The format that has this name's ending among its own; null if none has.
const ImageFormat* format_by_name(const std::filesystem::path& path);

/// A file's first bytes, with the first format in the table whose tests they pass.
struct IdentifiedFile {
  /// Throws an InputError if the file cannot be opened.
  explicit IdentifiedFile(const std::filesystem::path& path);

  Bytes start;
  /// Null if the format is unknown.
  const ImageFormat* format = nullptr;
};

/// The header of a file of one frame. Throws an InputError if it has none.
SweepHeader read_frame_header(const std::filesystem::path& path);

/// The format of a file of one frame. The path is only for messages. Throws an InputError if the
/// content is of no such format.
const ImageFormat& frame_format_of(const std::filesystem::path& path, ByteSpan content);

}  // namespace harker
