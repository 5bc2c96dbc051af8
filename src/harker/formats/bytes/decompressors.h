// gzip and bzip2 streams behind one interface.
#pragma once

#include <bzlib.h>
#include <zlib.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace harker {

/// What one call of a decompressor did.
struct UnpackStep {
  size_t taken = 0, given = 0;
  bool ended = false, failed = false;
};

struct Gzip {
  static constexpr std::string_view kMagic = "\x1f\x8b";
  static constexpr const char* kName = "gzip";
  z_stream stream{};

  Gzip() { inflateInit2(&stream, MAX_WBITS + 16); }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { inflateEnd(&stream); }
  UnpackStep step(std::span<uint8_t> in, std::span<uint8_t> out) {
    stream.next_in = in.data();
    stream.avail_in = in.size();
    stream.next_out = out.data();
    stream.avail_out = out.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    return {in.size() - stream.avail_in, out.size() - stream.avail_out, status == Z_STREAM_END,
            status < 0};
  }
};

struct Bzip2 {
  static constexpr std::string_view kMagic = "BZh";
  static constexpr const char* kName = "bzip2";
  bz_stream stream{};

  Bzip2() { BZ2_bzDecompressInit(&stream, 0, 0); }
  Bzip2(const Bzip2&) = delete;
  Bzip2& operator=(const Bzip2&) = delete;
  ~Bzip2() { BZ2_bzDecompressEnd(&stream); }
  UnpackStep step(std::span<uint8_t> in, std::span<uint8_t> out) {
    stream.next_in = reinterpret_cast<char*>(in.data());
    stream.avail_in = in.size();
    stream.next_out = reinterpret_cast<char*>(out.data());
    stream.avail_out = out.size();
    const int status = BZ2_bzDecompress(&stream);
    return {in.size() - stream.avail_in, out.size() - stream.avail_out, status == BZ_STREAM_END,
            status < 0};
  }
};

}  // namespace harker
