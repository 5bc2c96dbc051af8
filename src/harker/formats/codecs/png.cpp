#include "harker/formats/codecs/png.h"

#include <zlib.h>

#include <algorithm>

#include "harker/core/parallel.h"

namespace harker {
namespace {

void append_number(size_t value, Bytes& out) {
  for (int shift = 24; shift >= 0; shift -= 8) out.push_back(static_cast<uint8_t>(value >> shift));
}

void append_chunk(std::string_view type, const Bytes& data, Bytes& out) {
  append_number(data.size(), out);
  const size_t first = out.size();
  std::ranges::copy(type, std::back_inserter(out));
  out.insert(out.end(), data.begin(), data.end());
  append_number(crc32(0, &out[first], out.size() - first), out);
}

// A zlib stream of pieces that are packed apart, each ending on a whole byte.
Bytes deflated(Bytes& plain) {
  constexpr size_t kPiece = 1 << 16;
  Bytes packed =
      ordered_collect<uint8_t>((plain.size() + kPiece - 1) / kPiece, 1, [&](Bytes& out, size_t n) {
        // Noise has no repeats to look for.
        z_stream stream{};
        if (deflateInit2(&stream, 1, Z_DEFLATED, n == 0 ? MAX_WBITS : -MAX_WBITS, 8, Z_RLE) !=
            Z_OK) {
          throw std::bad_alloc();
        }
        out.resize(2 * kPiece);
        stream.next_in = &plain[n * kPiece];
        stream.avail_in = std::min(kPiece, plain.size() - n * kPiece);
        stream.next_out = out.data();
        stream.avail_out = out.size();
        deflate(&stream, Z_SYNC_FLUSH);
        out.resize(stream.total_out);
        deflateEnd(&stream);
      });
  packed.insert(packed.end(), {3, 0});  // an empty last block
  append_number(adler32(1, plain.data(), plain.size()), packed);
  return packed;
}

}  // namespace

Bytes encode_png(ByteSpan pixels, int width, std::span<const std::array<uint8_t, 3>> palette) {
  Bytes header, colours, rows;
  append_number(width, header);
  append_number(pixels.size() / width, header);
  header.insert(header.end(), {8, 3, 0, 0, 0});  // 8 bits into a palette
  for (const auto& colour : palette) colours.insert(colours.end(), colour.begin(), colour.end());
  for (size_t at = 0; at < pixels.size(); at += width) {
    rows.push_back(0);  // no filter
    rows.insert(rows.end(), &pixels[at], &pixels[at] + width);
  }
  const Bytes packed = deflated(rows);

  Bytes file{0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
  append_chunk("IHDR", header, file);
  append_chunk("PLTE", colours, file);
  append_chunk("IDAT", packed, file);
  append_chunk("IEND", {}, file);
  return file;
}

}  // namespace harker
