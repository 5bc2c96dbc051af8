#include "harker/formats/codecs/bitshuffle.h"

#include <array>

#include "harker/formats/codecs/chunk_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/formats/codecs/bitshuffle.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET == HWY_SCALAR
static size_t unshuffle_vectors(const uint8_t* /*planes*/, size_t /*count*/, size_t /*size*/,
                                uint8_t* /*elements*/) {
  return 0;
}
#else
namespace {

#if HWY_ARCH_X86
constexpr size_t kLanes = HWY_MAX_BYTES;
#else
constexpr size_t kLanes = 16;
#endif
// A stretch is the run of elements whose bits fill one vector of each plane.
constexpr size_t kStretch = 8 * kLanes;
using ByteLanes = hn::CappedTag<uint8_t, kLanes>;
using Vector = hn::Vec<ByteLanes>;

HWY_INLINE bool are_empty(const uint8_t* at, size_t plane, size_t first_bit, size_t end_bit) {
  const ByteLanes d;
  auto any = hn::Zero(d);
  HWY_UNROLL(8)
  for (size_t bit = first_bit; bit < end_bit; ++bit) {
    any = hn::Or(any, hn::LoadU(d, at + bit * plane));
  }
  return hn::AllTrue(d, hn::Eq(any, hn::Zero(d)));
}

#if HWY_TARGET <= HWY_AVX3
// A piece of a plane is a lane mask as it stands, so each bit costs one masked addition.
template <int kBits>
HWY_INLINE void gather_bits(const uint8_t* at, size_t plane, uint8_t* bytes) {
  const ByteLanes d;
  HWY_UNROLL(8)
  for (size_t i = 0; i < kStretch; i += kLanes) {
    auto byte = hn::Zero(d);
    HWY_UNROLL(8)
    for (int bit = 0; bit < kBits; ++bit) {
      byte = hn::IfThenElse(hn::LoadMaskBits(d, at + bit * plane + i / 8),
                            hn::Add(byte, hn::Set(d, static_cast<uint8_t>(1 << bit))), byte);
    }
    hn::StoreU(byte, d, bytes + i);
  }
}

// Gathers one byte of each element of a stretch from eight planes. Most counts are under 16.
HWY_INLINE void gather_bytes(const uint8_t* at, size_t plane, uint8_t* bytes) {
  are_empty(at, plane, 4, 8) ? gather_bits<4>(at, plane, bytes) : gather_bits<8>(at, plane, bytes);
}
#else
// A step in transposing the 8 x 8 bits that eight vectors have in each lane.
template <int kShift, uint8_t kMask>
HWY_INLINE void swap_bits(Vector& a, Vector& b) {
  const ByteLanes d;
  const hn::Repartition<uint16_t, ByteLanes> words;
  const auto down = hn::BitCast(d, hn::ShiftRight<kShift>(hn::BitCast(words, a)));
  const auto change = hn::And(hn::Xor(down, b), hn::Set(d, kMask));
  b = hn::Xor(b, change);
  a = hn::Xor(a, hn::BitCast(d, hn::ShiftLeft<kShift>(hn::BitCast(words, change))));
}

HWY_INLINE void zip(Vector& a, Vector& b) {
  const auto lower = hn::InterleaveLower(ByteLanes(), a, b);
  b = hn::InterleaveUpper(ByteLanes(), a, b);
  a = lower;
}

// Zipping keeps to blocks of 16 lanes, and each block has 128 elements.
HWY_INLINE void store_blocks(Vector v, uint8_t* bytes) {
#if HWY_ARCH_X86 && HWY_MAX_BYTES >= 32
  const hn::Half<ByteLanes> half;
  hn::StoreU(hn::LowerHalf(half, v), half, bytes);
  hn::StoreU(hn::UpperHalf(half, v), half, bytes + 128);
#else
  hn::StoreU(v, ByteLanes(), bytes);
#endif
}

HWY_INLINE void gather_bytes(const uint8_t* at, size_t plane, uint8_t* bytes) {
  const ByteLanes d;
  Vector v0 = hn::LoadU(d, at), v1 = hn::LoadU(d, at + plane);
  Vector v2 = hn::LoadU(d, at + 2 * plane), v3 = hn::LoadU(d, at + 3 * plane);
  Vector v4 = hn::LoadU(d, at + 4 * plane), v5 = hn::LoadU(d, at + 5 * plane);
  Vector v6 = hn::LoadU(d, at + 6 * plane), v7 = hn::LoadU(d, at + 7 * plane);
  const auto in_three_steps = [&](auto by_four, auto by_two, auto by_one) HWY_ATTR {
    by_four(v0, v4), by_four(v1, v5), by_four(v2, v6), by_four(v3, v7);
    by_two(v0, v2), by_two(v1, v3), by_two(v4, v6), by_two(v5, v7);
    by_one(v0, v1), by_one(v2, v3), by_one(v4, v5), by_one(v6, v7);
  };
  in_three_steps([](Vector& a, Vector& b) HWY_ATTR { swap_bits<4, 0x0f>(a, b); },
                 [](Vector& a, Vector& b) HWY_ATTR { swap_bits<2, 0x33>(a, b); },
                 [](Vector& a, Vector& b) HWY_ATTR { swap_bits<1, 0x55>(a, b); });
  const auto zipper = [](Vector& a, Vector& b) HWY_ATTR { zip(a, b); };
  in_three_steps(zipper, zipper, zipper);
  store_blocks(v0, bytes), store_blocks(v1, bytes + 16);
  store_blocks(v2, bytes + 32), store_blocks(v3, bytes + 48);
  store_blocks(v4, bytes + 64), store_blocks(v5, bytes + 80);
  store_blocks(v6, bytes + 96), store_blocks(v7, bytes + 112);
}
#endif

template <class Element>
HWY_INLINE void unshuffle_stretch(const uint8_t* at, size_t plane, uint8_t* elements) {
  const ByteLanes d;
  HWY_ALIGN std::array<uint8_t, kStretch * sizeof(Element)> bytes;
  const bool is_small = are_empty(at, plane, 8, 8 * sizeof(Element));
  for (size_t byte = 0; byte < (is_small ? 1 : sizeof(Element)); ++byte) {
    gather_bytes(at + 8 * byte * plane, plane, &bytes[byte * kStretch]);
  }
  const hn::Repartition<Element, ByteLanes> wide;
  const hn::Rebind<uint8_t, decltype(wide)> narrow;
  HWY_UNROLL(16)
  for (size_t i = 0; i < kStretch; i += hn::Lanes(wide)) {
    auto value = hn::PromoteTo(wide, hn::LoadU(narrow, &bytes[i]));
    for (size_t byte = 1; byte < sizeof(Element) && !is_small; ++byte) {
      const auto more = hn::PromoteTo(wide, hn::LoadU(narrow, &bytes[byte * kStretch + i]));
      value = hn::Or(value, hn::ShiftLeftSame(more, static_cast<int>(8 * byte)));
    }
    hn::StoreU(hn::BitCast(d, value), d, elements + i * sizeof(Element));
  }
}

}  // namespace

// Unshuffles as many whole stretches as fit, and returns the number of elements done.
static size_t unshuffle_vectors(const uint8_t* HWY_RESTRICT planes, size_t count, size_t size,
                                uint8_t* HWY_RESTRICT elements) {
  if (size == 3 || size > 4) return 0;
  size_t i = 0;
  for (; i + kStretch <= count; i += kStretch) {
    if (size == 1) {
      gather_bytes(planes + i / 8, count / 8, elements + i);
    } else if (size == 2 && count == 4096) {
      // In the usual block, constant strides save registers.
      unshuffle_stretch<uint16_t>(planes + i / 8, 512, elements + 2 * i);
    } else if (size == 2) {
      unshuffle_stretch<uint16_t>(planes + i / 8, count / 8, elements + 2 * i);
    } else {
      unshuffle_stretch<uint32_t>(planes + i / 8, count / 8, elements + 4 * i);
    }
  }
  return i;
}
#endif

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {
namespace {

void transpose_8_bytes(const uint8_t* from, size_t from_step, uint8_t* to, size_t to_step) {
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
      transpose_8_bytes(planes + byte * count + i / 8, count / 8,
                        elements + i * element_size + byte, element_size);
    }
  }
}

void shuffle_bits(const uint8_t* elements, size_t count, size_t element_size, uint8_t* planes) {
  for (size_t i = 0; i < count; i += 8) {
    for (size_t byte = 0; byte < element_size; ++byte) {
      transpose_8_bytes(elements + i * element_size + byte, element_size,
                        planes + byte * count + i / 8, count / 8);
    }
  }
}

}  // namespace harker
#endif
