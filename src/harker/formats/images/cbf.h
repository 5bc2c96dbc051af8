// CBF frames with a miniCBF or imgCIF header (Bernstein and Hammersley 2006, International Tables
// G, chapter 2.3). The path is only for messages; faults are InputErrors.
#pragma once

#include <filesystem>

#include "harker/experiment/frame.h"
#include "harker/formats/bytes/file_io.h"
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
  bool is_byte_offset = false;
  size_t element_size = 4;
  bool is_signed = true;
};

/// Needs only the start of the file. The scan is of this one frame.
SweepHeader read_cbf_header(const std::filesystem::path& path, ByteSpan content);
/// Sets the wavelength, the panel's position, the goniometer and the scan from the imgCIF axes
/// (International Tables G, chapter 3.7) in the text before the binary section.
void read_imgcif_geometry(const std::filesystem::path& path, std::string_view text,
                          Experiment& experiment);

void read_cbf_pixels(const std::filesystem::path& path, ByteSpan content, Frame& frame);
/// A stream of rows; null unless they are byte-offset compressed. The content must outlive it.
std::unique_ptr<PixelStream> stream_cbf_pixels(const std::filesystem::path& path, ByteSpan content);

/// Encodes signed 32-bit pixels as a byte-offset binary section, with its closing boundary.
std::string cbf_binary_section(std::span<const int32_t> pixels, int width, int height);
/// A miniCBF header can describe only one panel, normal to the beam, and a rotation axis along x.
void write_minicbf(const std::filesystem::path& path, const Experiment& experiment, int number,
                   const Frame& frame);

}  // namespace harker
