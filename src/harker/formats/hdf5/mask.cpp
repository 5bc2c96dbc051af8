#include "harker/formats/hdf5/mask.h"

#include <array>
#include <atomic>

#include <numeric>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/formats/hdf5/filters.h"

namespace harker {
namespace {

void exclude_in_row(std::span<const uint32_t> flags, uint32_t bits, size_t first, PixelMask& mask) {
  for (size_t i = 0; i < flags.size(); ++i) {
    if ((flags[i] & bits) != 0) mask.exclude(first + i);
  }
}

// Decodes the mask's chunks on all threads, where the library would use one. Returns false if the
// layout, type or filters need the library.
bool exclude_by_chunks(const Hdf5Node& dataset, uint32_t bits, PixelMask& mask) {
  const Hdf5Id creation(H5Dget_create_plist(dataset.id())), type(H5Dget_type(dataset.id()));
  const hsize_t width = mask.width(), height = mask.height();
  const auto codec = codec_of(*creation);
  std::array<hsize_t, 2> sides{};
  if (!codec || dataset.shape() != std::vector{height, width} ||
      H5Pget_layout(*creation) != H5D_CHUNKED ||
      (H5Tequal(*type, H5T_NATIVE_UINT32) <= 0 && H5Tequal(*type, H5T_NATIVE_INT32) <= 0) ||
      H5Pget_chunk(*creation, 2, sides.data()) != 2 || sides[0] > height || sides[1] > width) {
    return false;
  }
  std::vector<std::pair<std::array<hsize_t, 2>, Bytes>> chunks;
  for (std::array<hsize_t, 2> corner{}; corner[0] < height; corner[0] += sides[0]) {
    for (corner[1] = 0; corner[1] < width; corner[1] += sides[1]) {
      hsize_t size = 0;
      uint32_t skipped_filters = 0;
      H5Dget_chunk_storage_size(dataset.id(), corner.data(), &size);
      if (size == 0 || size > 8 * sides[0] * sides[1] + 4096) return false;
      Bytes& stored = chunks.emplace_back(corner, Bytes(size)).second;
      if (H5Dread_chunk(dataset.id(), H5P_DEFAULT, corner.data(), &skipped_filters, stored.data()) <
              0 ||
          skipped_filters != 0) {
        return false;
      }
    }
  }
  std::atomic<bool> are_whole = true;
  parallel_for(chunks.size(), [&](size_t n) {
    const auto& [corner, stored] = chunks[n];
    std::vector<uint32_t> flags(sides[0] * sides[1]);
    if (!decode_chunk(*codec, stored, 4,
                      {reinterpret_cast<uint8_t*>(flags.data()), 4 * flags.size()})) {
      are_whole = false;
      return;
    }
    for (size_t y = 0; y < std::min(sides[0], height - corner[0]); ++y) {
      exclude_in_row({&flags[y * sides[1]], std::min(sides[1], width - corner[1])}, bits,
                     (corner[0] + y) * width + corner[1], mask);
    }
  });
  return are_whole;
}

}  // namespace

void exclude_flagged(const Hdf5Node& dataset, uint32_t bits, PixelMask& mask) {
  if (exclude_by_chunks(dataset, bits, mask)) return;
  Scratch<uint32_t> flags;
  flags.resize(mask.size());
  // A signed mask is read as signed, since the library would convert negative values to zero.
  const bool is_signed = H5Tget_sign(*Hdf5Id(H5Dget_type(dataset.id()))) == H5T_SGN_2;
  std::vector<hsize_t> sides = dataset.shape(), start(sides.size());
  const auto points = [&] {
    return std::reduce(sides.begin(), sides.end(), hsize_t{1}, std::multiplies());
  };
  const hsize_t layers =
      sides.size() > 2 && points() != mask.size() ? std::exchange(sides[0], 1) : 1;
  for (hsize_t layer = 0; layer < layers; ++layer) {
    if (!sides.empty()) start[0] = layer;
    if (points() != mask.size() ||
        !dataset.read_hyperslab(start, sides, is_signed ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32,
                                flags.data())) {
      throw InputError(dataset.file()->path(),
                       dataset.path() + " is damaged, or not the size of the frames");
    }
    parallel_blocks(flags.size(), 1 << 16, [&](size_t begin, size_t end) {
      exclude_in_row(flags.span().subspan(begin, end - begin), bits, begin, mask);
    });
  }
}

}  // namespace harker
