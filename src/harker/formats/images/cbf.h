// CBF frames with a miniCBF or imgCIF header (Bernstein and Hammersley 2006, International Tables
// G, chapter 2.3). The path is only for messages; faults are InputErrors.
#pragma once

#include <filesystem>

#include "harker/experiment/frame.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

inline bool is_cbf(ByteSpan start) { return as_text(start).starts_with("###CBF"); }

/// What the MIME header of a CBF's binary section says.
struct CbfBinary {
  /// Needs only the start of the file. Throws an InputError if there is no image that can be
  /// decoded.
  CbfBinary(const std::filesystem::path& path, ByteSpan content);

  int width = 0, height = 0;
  /// The byte offsets of the section and of its pixels.
  size_t section = 0, data = 0;
  enum class Compression : uint8_t { none, byte_offset, packed, packed_v2 };
  Compression compression = Compression::none;
  bool is_flat = false;
  PixelStorage storage;
};

/// Needs only the start of the file. The scan is of this one frame.
SweepHeader read_cbf_header(const std::filesystem::path& path, ByteSpan content);
/// Whether a text has the lines "# Key values" of a DECTRIS detector.
inline bool has_minicbf_lines(std::string_view text) {
  return text.find("# Pixel_size") != std::string_view::npos;
}
/// Reads such lines, which DECTRIS's TIFF files have too, for a frame of this size.
SweepHeader read_minicbf_header(std::string_view text, int width, int height);
/// Sets the beam, the panel's position and response, the goniometer and the scan from the imgCIF
/// categories (International Tables G, chapter 3.7) in the text before the binary section.
void read_imgcif_geometry(const std::filesystem::path& path, std::string_view text,
                          SweepHeader& header);

PixelStorage read_cbf_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                             Frame& frame);
/// A stream of rows; null unless they are of 32 bits and byte-offset compressed. The content must
/// outlive it.
std::unique_ptr<PixelStream> stream_cbf_pixels(const std::filesystem::path& path, ByteSpan content,
                                               int lowest);

/// Encodes signed 32-bit pixels as a byte-offset binary section, with its closing boundary.
std::string cbf_binary_section(std::span<const int32_t> pixels, int width, int height);
/// A miniCBF header can describe only one panel, normal to the beam, and a rotation axis along x.
void write_minicbf(const std::filesystem::path& path, const Experiment& experiment, int number,
                   const Frame& frame);

}  // namespace harker
