#include "harker/formats/bitshuffle.h"

#include "harker/formats/bit_transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/formats/bitshuffle.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using ByteLanes = hn::CappedTag<uint8_t, 64>;

// A stretch of a plane is a lane mask as it stands, so each bit costs one masked addition.
static HWY_INLINE hn::Vec<ByteLanes> gather_byte(const uint8_t* first_plane, size_t plane_size) {
  const ByteLanes d;
  auto byte = hn::Zero(d);
  HWY_UNROLL(8)
  for (int bit = 0; bit < 8; ++bit) {
    const auto set = hn::LoadMaskBits(d, first_plane + bit * plane_size);
    byte = hn::Or(byte, hn::IfThenElseZero(set, hn::Set(d, static_cast<uint8_t>(1 << bit))));
  }
  return byte;
}

// Returns how many elements it did, which is a multiple of 8.
static size_t unshuffle_vectors(const uint8_t* HWY_RESTRICT planes, size_t count, size_t size,
                                uint8_t* HWY_RESTRICT elements) {
  const ByteLanes d;
  const size_t lanes = hn::Lanes(d);
  const size_t plane = count / 8;
  if (lanes < 8 || size == 3 || size > 4) return 0;
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const uint8_t* at = planes + i / 8;
    const auto low = gather_byte(at, plane);
    if (size == 1) {
      hn::StoreU(low, d, elements + i);
    } else if (size == 2) {
      hn::StoreInterleaved2(low, gather_byte(at + count, plane), d, elements + 2 * i);
    } else {
      hn::StoreInterleaved4(low, gather_byte(at + count, plane), gather_byte(at + 2 * count, plane),
                            gather_byte(at + 3 * count, plane), d, elements + 4 * i);
    }
  }
  return i;
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {
namespace {

void transpose(const uint8_t* from, size_t from_step, uint8_t* to, size_t to_step) {
  uint64_t bits = 0;
  for (size_t i = 0; i < 8; ++i) bits |= uint64_t{from[i * from_step]} << (8 * i);
  bits = transposed_bits(bits);
  for (size_t i = 0; i < 8; ++i) to[i * to_step] = static_cast<uint8_t>(bits >> (8 * i));
}

}  // namespace

HWY_EXPORT(unshuffle_vectors);

void unshuffle_bits(const uint8_t* planes, size_t count, size_t element_size, uint8_t* elements) {
  const size_t done =
      HWY_DYNAMIC_DISPATCH(unshuffle_vectors)(planes, count, element_size, elements);
  for (size_t i = done; i < count; i += 8) {
    for (size_t byte = 0; byte < element_size; ++byte) {
      transpose(planes + byte * count + i / 8, count / 8, elements + i * element_size + byte,
                element_size);
    }
  }
}

void shuffle_bits(const uint8_t* elements, size_t count, size_t element_size, uint8_t* planes) {
  for (size_t i = 0; i < count; i += 8) {
    for (size_t byte = 0; byte < element_size; ++byte) {
      transpose(elements + i * element_size + byte, element_size, planes + byte * count + i / 8,
                count / 8);
    }
  }
}

}  // namespace harker
#endif
