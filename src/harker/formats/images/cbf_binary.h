#pragma once

#include <filesystem>
#include <string>

#include "harker/formats/bytes/file_io.h"

namespace harker {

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

/// Encodes signed 32-bit pixels as a byte-offset binary section, with its closing boundary.
std::string cbf_binary_section(std::span<const int32_t> pixels, int width, int height);

}  // namespace harker
