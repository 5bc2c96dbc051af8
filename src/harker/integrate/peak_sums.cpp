#include "harker/integrate/peak_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/integrate/peak_sums.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
// AVX2 and AVX-512 then add in the same order.
using Floats = hn::CappedTag<float, 8>;
using Vector = hn::Vec<Floats>;

HWY_INLINE float total_of(Vector v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }

// Calls visit(slice, place, expected shares, quanta, heights).
template <class Visit>
HWY_INLINE void for_each_vector(std::span<const Slice> slices, const Visit& visit) {
  const Floats d;
  for (const Slice& slice : slices) {
    for (size_t i = 0, size = slice.size(); i < size; i += hn::Lanes(d)) {
      visit(slice, i, hn::LoadU(d, slice.expected() + i), hn::LoadU(d, slice.quanta() + i),
            slice.is_on_ring ? hn::LoadU(d, slice.heights() + i) : hn::Set(d, 1));
    }
  }
}

}  // namespace

static PeakSums sum_vectors(std::span<const Slice> slices) {
  const Floats d;
  Vector shares = hn::Zero(d), counted = shares, pixels = shares, heights = shares,
         highest = shares;
  for_each_vector(
      slices, [&](const Slice&, size_t, Vector expected, Vector quanta, Vector height) HWY_ATTR {
        const auto is_used = hn::Gt(expected, hn::Zero(d));
        shares = hn::Add(shares, expected);
        counted = hn::Add(counted, quanta);
        pixels = hn::Add(pixels, hn::IfThenElseZero(is_used, hn::Set(d, 1)));
        heights = hn::Add(heights, hn::IfThenElseZero(is_used, height));
        highest = hn::Max(highest, expected);
      });
  return {total_of(shares), total_of(counted), total_of(pixels), total_of(heights),
          hn::GetLane(hn::MaxOfLanes(d, highest))};
}

static WeightedSums<float> weigh_vectors(std::span<const Slice> slices, float level,
                                         float intensity) {
  const Floats d;
  Vector counted = hn::Zero(d), shares = counted, heights = counted, pixels = counted;
  for_each_vector(
      slices, [&](const Slice&, size_t, Vector expected, Vector quanta, Vector height) HWY_ATTR {
        const auto variance =
            hn::Add(hn::Mul(hn::Set(d, level), height), hn::Mul(hn::Set(d, intensity), expected));
        const auto weight =
            hn::IfThenElseZero(hn::Gt(expected, hn::Zero(d)), hn::Div(expected, variance));
        counted = hn::Add(counted, hn::Mul(weight, quanta));
        shares = hn::Add(shares, hn::Mul(weight, expected));
        heights = hn::Add(heights, hn::Mul(weight, height));
        pixels = hn::Add(pixels, weight);
      });
  return {total_of(counted), total_of(shares), total_of(heights), total_of(pixels)};
}

static bool drop_vectors(std::span<const Slice> slices, float level, float intensity,
                         float highest) {
  const Floats d;
  const auto misfit = hn::Set(d, 0.3F * highest * intensity);
  bool has_dropped = false;
  for_each_vector(slices, [&](const Slice& slice, size_t i, Vector expected, Vector quanta,
                              Vector height) HWY_ATTR {
    const auto most = hn::Add(hn::Add(hn::Mul(hn::Set(d, level), height), misfit),
                              hn::Mul(hn::Set(d, 2 * intensity), expected));
    const auto excess = hn::Sub(hn::Sub(quanta, most), hn::Set(d, 6));
    const auto is_outlier = hn::And(hn::Gt(excess, hn::Zero(d)),
                                    hn::Gt(hn::Mul(excess, excess), hn::Mul(hn::Set(d, 36), most)));
    if (hn::AllFalse(d, is_outlier)) return;
    has_dropped = true;
    hn::StoreU(hn::IfThenZeroElse(is_outlier, expected), d, slice.expected() + i);
    hn::StoreU(hn::IfThenZeroElse(is_outlier, quanta), d, slice.quanta() + i);
  });
  return has_dropped;
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(sum_vectors);
HWY_EXPORT(weigh_vectors);
HWY_EXPORT(drop_vectors);

PeakSums sum_peak(std::span<const Slice> slices) {
  return HWY_DYNAMIC_DISPATCH(sum_vectors)(slices);
}

WeightedSums<float> weigh_peak(std::span<const Slice> slices, float level, float intensity) {
  return HWY_DYNAMIC_DISPATCH(weigh_vectors)(slices, level, intensity);
}

bool drop_outliers(std::span<const Slice> slices, float level, float intensity, float highest) {
  return HWY_DYNAMIC_DISPATCH(drop_vectors)(slices, level, intensity, highest);
}

}  // namespace harker
#endif
