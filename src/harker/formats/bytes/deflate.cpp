#include "harker/formats/bytes/deflate.h"

#include <libdeflate.h>

#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/bytes/input_stream.h"

namespace harker {
namespace {

auto make_decompressor() {
  std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> made(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!made) throw std::bad_alloc();
  return made;
}

}  // namespace

bool inflate_zlib(ByteSpan packed, std::span<uint8_t> out) {
  return libdeflate_zlib_decompress(make_decompressor().get(), packed.data(), packed.size(),
                                    out.data(), out.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

Inflated inflate_gzip(ByteSpan packed, size_t max_size, Bytes& out) {
  // The file ends with its last member's size. In a damaged file that is any number, so it is
  // believed only up to this ratio.
  constexpr size_t kLikelyRatio = 50;
  const size_t stated = packed.size() < 4 ? 0 : number_at<uint32_t>(packed, packed.size() - 4);
  out.resize(std::min({stated, kLikelyRatio * packed.size(), max_size}));
  const auto decompressor = make_decompressor();
  size_t used = 0;
  while (compression_of(packed) == Compression::gzip) {
    size_t taken = 0, made = 0;
    const libdeflate_result result =
        libdeflate_gzip_decompress_ex(decompressor.get(), packed.data(), packed.size(),
                                      out.data() + used, out.size() - used, &taken, &made);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
      if (out.size() >= max_size) return Inflated::too_large;
      out.resize(std::min(2 * out.size() + 4 * packed.size(), max_size));
      continue;
    }
    if (result != LIBDEFLATE_SUCCESS) return Inflated::damaged;
    packed = packed.subspan(taken);
    used += made;
  }
  out.resize(used);
  return Inflated::whole;
}

}  // namespace harker
