#pragma once

#include <fstream>
#include <memory>

#include "harker/formats/bytes/file_io.h"

namespace harker {

enum class Compression : uint8_t { none, gzip, bzip2 };

/// The compression whose magic number starts these bytes.
Compression compression_of(ByteSpan start);

/// A file's bytes in order, with any gzip or bzip2 undone. It never seeks, so the file may be a
/// pipe. Faults are InputErrors.
class InputStream {
 public:
  explicit InputStream(std::filesystem::path path);

  /// Fills the front of `out`, and returns how many bytes; 0 only at the end of the file.
  size_t read(std::span<uint8_t> out);

 private:
  /// Reads on from the file, unless enough bytes are pending to show a magic number.
  void refill();
  void begin_stream();
  size_t decompress(std::span<uint8_t> out);

  std::filesystem::path path_;
  std::ifstream file_;
  Bytes buffer_;
  /// The part of the buffer that has not been used yet.
  std::span<uint8_t> pending_;
  Compression compression_;
  /// A z_stream or a bz_stream; null between streams.
  std::shared_ptr<void> stream_;
};

}  // namespace harker
