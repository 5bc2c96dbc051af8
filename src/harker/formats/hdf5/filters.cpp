#include "harker/formats/hdf5/filters.h"

#include <array>

namespace harker {
namespace {

// The fifth parameter of the bitshuffle filter names its compression: 0 none, 2 LZ4, 3 zstd.
ChunkCodec bitshuffle_codec(std::span<const unsigned> parameters) {
  const unsigned compression = parameters.size() > 4 ? parameters[4] : 0;
  if (compression == 0) return ChunkCodec::bitshuffle;
  return compression == 3 ? ChunkCodec::bitshuffle_zstd : ChunkCodec::bitshuffle_lz4;
}

// The body of an H5Z_func_t that only decodes. It returns the new size, or 0 for failure.
size_t decode_for_library(ChunkCodec codec, size_t element_size, unsigned flags, size_t size,
                          size_t* capacity, void** buffer) {
  const ByteSpan chunk(static_cast<const uint8_t*>(*buffer), size);
  const size_t decoded = codec == ChunkCodec::bitshuffle ? size : declared_size(chunk);
  if ((flags & H5Z_FLAG_REVERSE) == 0 || decoded > size_t{1} << 32) return 0;
  auto* out = static_cast<uint8_t*>(H5allocate_memory(decoded, false));
  if (out == nullptr || !decode_chunk(codec, chunk, element_size, {out, decoded})) {
    H5free_memory(out);
    return 0;
  }
  H5free_memory(*buffer);
  *buffer = out;
  return *capacity = decoded;
}

}  // namespace

void register_hdf5_filters() {
  const H5Z_func_t bitshuffle = [](unsigned flags, size_t count, const unsigned* values,
                                   size_t size, size_t* capacity, void** buffer) {
    return decode_for_library(bitshuffle_codec({values, count}), count > 2 ? values[2] : 0, flags,
                              size, capacity, buffer);
  };
  const H5Z_func_t lz4 = [](unsigned flags, size_t, const unsigned*, size_t size, size_t* capacity,
                            void** buffer) {
    return decode_for_library(ChunkCodec::lz4, 1, flags, size, capacity, buffer);
  };
  for (const H5Z_class2_t& filter :
       {H5Z_class2_t{H5Z_CLASS_T_VERS, kBitshuffleFilter, 1, 1, "bitshuffle", nullptr, nullptr,
                     bitshuffle},
        H5Z_class2_t{H5Z_CLASS_T_VERS, kLz4Filter, 1, 1, "lz4", nullptr, nullptr, lz4}}) {
    H5Zregister(&filter);
  }
}

std::optional<ChunkCodec> codec_of(hid_t creation) {
  std::vector<H5Z_filter_t> filters;
  std::array<unsigned, 16> values{};
  size_t count = 0;
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    count = values.size();
    unsigned flags = 0;
    filters.push_back(
        H5Pget_filter2(creation, i, &flags, &count, values.data(), 0, nullptr, nullptr));
  }
  using Filters = std::vector<H5Z_filter_t>;
  if (filters.empty()) return ChunkCodec::none;
  if (filters == Filters{kBitshuffleFilter}) {
    return bitshuffle_codec(std::span(values).first(std::min(count, values.size())));
  }
  if (filters == Filters{kLz4Filter}) return ChunkCodec::lz4;
  if (filters == Filters{H5Z_FILTER_DEFLATE}) return ChunkCodec::gzip;
  if (filters == Filters{H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE}) return ChunkCodec::shuffle_gzip;
  return std::nullopt;
}

void set_codec(hid_t creation, ChunkCodec codec, size_t element_size) {
  if (codec == ChunkCodec::lz4) H5Pset_filter(creation, kLz4Filter, H5Z_FLAG_MANDATORY, 0, nullptr);
  if (!is_bitshuffle(codec)) return;
  // The filter's version in two numbers, the element's size, the block's, and the compression.
  const std::array<unsigned, 5> parameters{0, 4, static_cast<unsigned>(element_size), 0,
                                           codec == ChunkCodec::bitshuffle_zstd ? 3U : 2U};
  H5Pset_filter(creation, kBitshuffleFilter, H5Z_FLAG_MANDATORY, parameters.size(),
                parameters.data());
}

}  // namespace harker
