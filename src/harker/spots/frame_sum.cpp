#include "harker/spots/frame_sum.h"

#include "harker/core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/spots/frame_sum.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// As a signed number, kNever is under every value.
template <class Tag, class Pixel>
static HWY_INLINE void add_lanes(Tag d, const Pixel* pixels, uint32_t limit, uint32_t pedestal,
                                 uint32_t* sums, uint32_t* maxima) {
  constexpr uint32_t kLargestSummand = 1U << 24;
  const hn::RebindToSigned<Tag> ints;
  auto stored = hn::Zero(d);
  if constexpr (sizeof(Pixel) == 2) {
    stored = hn::PromoteTo(d, hn::LoadU(hn::Rebind<Pixel, Tag>(), pixels));
  } else {
    stored = hn::LoadU(d, pixels);
  }
  const auto untrusted = hn::VecFromMask(d, hn::Gt(stored, hn::Set(d, limit)));
  const auto floor = hn::Set(d, pedestal);
  const auto value = hn::Min(hn::Sub(hn::Max(stored, floor), floor), hn::Set(d, kLargestSummand));
  hn::StoreU(hn::Add(hn::LoadU(d, sums), hn::AndNot(untrusted, value)), d, sums);
  const auto maximum =
      hn::Max(hn::BitCast(ints, hn::LoadU(d, maxima)), hn::BitCast(ints, hn::Or(value, untrusted)));
  hn::StoreU(hn::BitCast(d, maximum), d, maxima);
}

template <class Pixel>
static void add_pixels(const Pixel* pixels, const Panel& panel, uint32_t* sums, uint32_t* maxima) {
  const auto limit = trusted_limit<Pixel>(panel);
  const auto pedestal = static_cast<uint32_t>(std::max(panel.pedestal, 0.0));
  const hn::ScalableTag<uint32_t> d;
  const size_t width = panel.width;
  size_t x = 0;
  for (; x + hn::Lanes(d) <= width; x += hn::Lanes(d)) {
    add_lanes(d, pixels + x, limit, pedestal, sums + x, maxima + x);
  }
  for (; x < width; ++x) {
    add_lanes(hn::CappedTag<uint32_t, 1>(), pixels + x, limit, pedestal, sums + x, maxima + x);
  }
}

static void add_row(const Frame& frame, size_t first, const Panel& panel, uint32_t* sums,
                    uint32_t* maxima) {
  frame.visit(
      [&](const auto* pixels) { add_pixels(pixels + first, panel, sums + first, maxima + first); });
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(add_row);

FrameSum::FrameSum(size_t size) {
  sums_.resize(size);
  maxima_.resize(size);
  parallel_blocks(size, 1 << 19, [&](size_t begin, size_t end) {
    std::fill_n(&sums_[begin], end - begin, 0);
    std::fill_n(&maxima_[begin], end - begin, kNever);
  });
}

void FrameSum::add(const Frame& frame, const Panel& panel) {
  const Rectangle area = panel.in_frame();
  for (size_t y = area.y0; std::cmp_less(y, area.y1); ++y) {
    const std::scoped_lock lock(row_locks_[y % row_locks_.size()]);
    HWY_DYNAMIC_DISPATCH(add_row)(frame, y * frame.width() + area.x0, panel, sums_.data(),
                                  maxima_.data());
  }
}

}  // namespace harker
#endif
