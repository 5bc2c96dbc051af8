#include "harker/integrate/box_scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/integrate/box_scan.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Pixel>
static BoxTotals scan_rows(const Pixel* pixels, const uint16_t* claimed, size_t stride,
                           const Rectangle& area, uint32_t limit) {
  const hn::CappedTag<uint32_t, 16> d;
  const hn::Rebind<uint16_t, decltype(d)> words;
  auto sum = hn::Zero(d), count = hn::Zero(d), largest = hn::Zero(d);
  for (size_t x = area.x0, end = area.x1; x < end; x += hn::Lanes(d)) {
    const auto inside = hn::FirstN(d, std::min(end - x, hn::Lanes(d)));
    for (size_t at = area.y0 * stride + x; at < area.y1 * stride; at += stride) {
      auto value = hn::Zero(d);
      if constexpr (sizeof(Pixel) == 2) {
        value = hn::PromoteTo(d, hn::LoadU(words, pixels + at));
      } else {
        value = hn::LoadU(d, pixels + at);
      }
      const auto unclaimed = hn::Eq(hn::PromoteTo(d, hn::LoadU(words, claimed + at)), hn::Zero(d));
      const auto usable = hn::AndNot(hn::Gt(value, hn::Set(d, limit)), hn::And(inside, unclaimed));
      value = hn::IfThenElseZero(usable, value);
      sum = hn::Add(sum, value);
      count = hn::Sub(count, hn::VecFromMask(d, usable));
      largest = hn::Max(largest, value);
    }
  }
  return {hn::GetLane(hn::SumOfLanes(d, sum)), hn::GetLane(hn::SumOfLanes(d, count)),
          hn::GetLane(hn::MaxOfLanes(d, largest))};
}

static BoxTotals scan_frame_box(const Frame& frame, const uint16_t* claimed, const Rectangle& area,
                                uint32_t limit) {
  return frame.visit(
      [&](const auto* pixels) { return scan_rows(pixels, claimed, frame.width(), area, limit); });
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(scan_frame_box);

BoxTotals scan_box(const Frame& frame, const uint16_t* claimed, const Rectangle& area,
                   uint32_t limit) {
  return HWY_DYNAMIC_DISPATCH(scan_frame_box)(frame, claimed, area, limit);
}

}  // namespace harker
#endif
