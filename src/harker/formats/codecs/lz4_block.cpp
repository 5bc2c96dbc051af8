// From the LZ4 block format description (lz4.org).
#include "harker/formats/codecs/lz4_block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/formats/codecs/lz4_block.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <size_t kSize>
HWY_INLINE void copy(const uint8_t* from, uint8_t* to) {
  const hn::CappedTag<uint64_t, 4> d;
  for (size_t i = 0; i < kSize; i += 8 * hn::Lanes(d)) {
    hn::StoreU(hn::LoadU(d, reinterpret_cast<const uint64_t*>(from + i)), d,
               reinterpret_cast<uint64_t*>(to + i));
  }
}

HWY_INLINE void copy_at_least(const uint8_t* from, uint8_t* to, size_t length) {
  copy<32>(from, to);
  for (size_t i = 32; i < length; i += kLz4Padding) copy<kLz4Padding>(from + i, to + i);
}

// Copies a match that overlaps itself. Most are runs of one value; in the others the pattern is
// doubled until it is as long as one vector copy.
HWY_INLINE void repeat(size_t period, uint8_t* out, size_t length) {
  size_t done = 0;
  const hn::CappedTag<uint8_t, 32> d;
  const auto value = hn::Set(d, out[-1]);
  if (period <= hn::Lanes(d) &&
      hn::AllFalse(d, hn::And(hn::FirstN(d, period), hn::Ne(hn::LoadU(d, out - period), value)))) {
    for (; done < length; done += hn::Lanes(d)) hn::StoreU(value, d, out + done);
    return;
  }
  for (; period < kLz4Padding && done < length; period *= 2) {
    copy<kLz4Padding>(out + done - period, out + done);
    done += period;
  }
  for (; done < length; done += kLz4Padding) copy<kLz4Padding>(out + done - period, out + done);
}

// Reads the bytes that extend a length. If they run out, the result is too long for any block.
HWY_INLINE size_t more_length(const uint8_t*& in, const uint8_t* end) {
  for (size_t length = 0; in < end;) {
    length += *in;
    if (*in++ != 255) return length;
  }
  return SIZE_MAX / 2;
}

}  // namespace

static bool expand_block(std::span<const uint8_t> block, std::span<uint8_t> whole) {
  const uint8_t* in = block.data();
  const uint8_t* const end = in + block.size();
  uint8_t* const out = whole.data();
  for (size_t done = 0; in < end;) {
    const size_t token = *in++;
    size_t length = token >> 4;
    if (length == 15) length += more_length(in, end);
    if (length > static_cast<size_t>(end - in) || done + length > whole.size()) return false;
    copy_at_least(in, out + done, length);
    in += length;
    done += length;
    if (end - in < 2) return in == end && done == whole.size();

    const size_t offset = in[0] | size_t{in[1]} << 8;
    in += 2;
    length = (token & 15) + 4;
    if (length == 19) length += more_length(in, end);
    if (offset - 1 >= done || done + length > whole.size()) return false;
    if (offset >= std::min(length, kLz4Padding)) {
      copy_at_least(out + done - offset, out + done, length);
    } else {
      repeat(offset, out + done, length);
    }
    done += length;
  }
  return false;
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(expand_block);

bool expand_lz4(std::span<const uint8_t> block, std::span<uint8_t> out) {
  return HWY_DYNAMIC_DISPATCH(expand_block)(block, out);
}

}  // namespace harker
#endif
