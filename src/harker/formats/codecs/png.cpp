#include "harker/formats/codecs/png.h"

#include <zlib.h>

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/formats/bytes/byte_order.h"

namespace harker {
namespace {

void append_png_chunk(std::string_view type, const Bytes& data, Bytes& out) {
  append_big_endian(data.size(), 4, out);
  const size_t first = out.size();
  std::ranges::copy(type, std::back_inserter(out));
  out.insert(out.end(), data.begin(), data.end());
  append_big_endian(crc32(0, &out[first], out.size() - first), 4, out);
}

// One zlib stream, whose pieces are compressed in parallel. Z_SYNC_FLUSH ends each on a whole byte,
// so that they can be joined.
Bytes deflated(Bytes& plain) {
  constexpr size_t kPiece = 1 << 16;
  Bytes packed =
      ordered_collect<uint8_t>((plain.size() + kPiece - 1) / kPiece, 1, [&](Bytes& out, size_t n) {
        // Run-length coding only, since a noisy image has no repeats to search for.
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
  append_big_endian(adler32(1, plain.data(), plain.size()), 4, packed);
  return packed;
}

}  // namespace

Bytes encode_png(ByteSpan pixels, int width, std::span<const std::array<uint8_t, 3>> palette) {
  Bytes header, colours, rows;
  append_big_endian(width, 4, header);
  append_big_endian(pixels.size() / width, 4, header);
  header.insert(header.end(), {8, 3, 0, 0, 0});  // 8 bits into a palette
  for (const auto& colour : palette) colours.insert(colours.end(), colour.begin(), colour.end());
  for (size_t at = 0; at < pixels.size(); at += width) {
    rows.push_back(0);  // no filter
    rows.insert(rows.end(), &pixels[at], &pixels[at] + width);
  }
  const Bytes packed = deflated(rows);

  Bytes file{0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
  append_png_chunk("IHDR", header, file);
  append_png_chunk("PLTE", colours, file);
  append_png_chunk("IDAT", packed, file);
  append_png_chunk("IEND", {}, file);
  return file;
}

}  // namespace harker
