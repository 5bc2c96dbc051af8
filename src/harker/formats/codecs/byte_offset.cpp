#include "harker/formats/codecs/byte_offset.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/formats/codecs/byte_offset.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Forms the running sum of one-byte differences, eight at a time, up to the first group of eight
// that has a wider one. Returns the number of pixels written.
static size_t add_up_bytes([[maybe_unused]] const int8_t* in, [[maybe_unused]] size_t max_count,
                           [[maybe_unused]] uint32_t value, [[maybe_unused]] uint32_t* out) {
  size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<int16_t> d;
  const hn::Full128<int32_t> ints;
  const hn::Half<decltype(d)> half;
  auto last = hn::Set(ints, static_cast<int32_t>(value));
  for (; done + 8 <= max_count; done += 8) {
    auto sums = hn::PromoteTo(d, hn::LoadU(hn::Rebind<int8_t, decltype(d)>(), in + done));
    if (!hn::AllFalse(d, hn::Eq(sums, hn::Set(d, INT8_MIN)))) break;
    const auto in_fours = hn::BitCast(hn::Full128<uint64_t>(), sums);
    sums = hn::Add(sums, hn::BitCast(d, hn::ShiftLeft<16>(in_fours)));
    const auto pairs = hn::BitCast(hn::Full128<uint64_t>(), sums);
    sums = hn::Add(sums, hn::BitCast(d, hn::ShiftLeft<32>(pairs)));
    const auto low = hn::PromoteTo(ints, hn::LowerHalf(half, sums));
    const auto high =
        hn::Add(hn::PromoteTo(ints, hn::UpperHalf(half, sums)), hn::Broadcast<3>(low));
    hn::StoreU(hn::Add(last, low), ints, reinterpret_cast<int32_t*>(out + done));
    hn::StoreU(hn::Add(last, high), ints, reinterpret_cast<int32_t*>(out + done + 4));
    last = hn::Add(last, hn::Broadcast<3>(high));
  }
#endif
  return done;
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(add_up_bytes);

bool ByteOffsetReader::read(std::span<uint32_t> pixels) {
  int64_t difference = 0;
  const auto take = [&]<class T>(T lowest) {
    T stored{};
    if (rest.size() < sizeof(T)) return false;
    std::memcpy(&stored, rest.data(), sizeof(T));
    rest = rest.subspan(sizeof(T));
    difference = int64_t{stored};
    return stored != lowest;
  };
  while (!pixels.empty()) {
    const size_t done = HWY_DYNAMIC_DISPATCH(add_up_bytes)(
        reinterpret_cast<const int8_t*>(rest.data()), std::min(rest.size(), pixels.size()), value,
        pixels.data());
    if (done > 0) value = pixels[done - 1];
    rest = rest.subspan(done);
    const auto singly = pixels.subspan(done, std::min<size_t>(8, pixels.size() - done));
    for (uint32_t& pixel : singly) {
      if (!take(int8_t{INT8_MIN}) && !take(int16_t{INT16_MIN}) && !take(INT32_MIN) &&
          !take(INT64_MIN)) {
        return false;
      }
      pixel = value += static_cast<uint32_t>(difference);
    }
    pixels = pixels.subspan(done + singly.size());
  }
  return true;
}

}  // namespace harker
#endif
