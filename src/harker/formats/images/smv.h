// SMV frames, as ADSC's CCDs and many electron cameras write them, and Rigaku's d*TREK frames,
// which have other keys. The path is only for messages; faults are InputErrors.
#pragma once

#include <map>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// The fields "KEY=value;" between braces. Keys are looked up in any case.
class SmvHeader {
 public:
  /// Throws an InputError unless they give a possible size.
  SmvHeader(const std::filesystem::path& path, ByteSpan content);

  /// The value in lower case; empty if there is none.
  std::string text(std::string_view key) const;
  /// The numbers that the value begins with, and the one of this index.
  std::vector<double> numbers(std::string_view key) const;
  std::optional<double> number(std::string_view key, size_t index = 0) const;
  int width() const { return static_cast<int>(number("SIZE1").value_or(0)); }
  int height() const { return static_cast<int>(number("SIZE2").value_or(0)); }

 private:
  std::map<std::string, std::string> fields_;
};

bool is_smv(ByteSpan start);

/// Needs only the start of the file. The scan is of this one frame.
SweepHeader read_smv_header(const std::filesystem::path& path, ByteSpan content);
/// Adds the geometry of d*TREK's keys to a header that has the panel's size and response.
void read_dtrek_geometry(const std::filesystem::path& path, const SmvHeader& smv,
                         SweepHeader& header);

PixelStorage read_smv_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                             Frame& frame);

}  // namespace harker
