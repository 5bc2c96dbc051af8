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

// A pixel may plausibly hold its background, twice its profile, and 30% of the profile's top, since
// the profile may be misplaced. It is an outlier if it exceeds that by six standard deviations and
// six counts.
constexpr float kProfileFactor = 2, kTopFraction = 0.3F, kOutlierSigmas = 6, kOutlierCounts = 6;

HWY_INLINE float total_of(Vector v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }

// Calls visit(slice, index, profile, counts, ring background).
template <class Visit>
HWY_INLINE void for_each_vector(std::span<const ShoeboxSlice> slices, const Visit& visit) {
  const Floats d;
  for (const ShoeboxSlice& slice : slices) {
    const Vector flux = hn::Set(d, slice.flux);
    for (size_t i = 0, size = slice.size(); i < size; i += hn::Lanes(d)) {
      visit(slice, i, hn::LoadU(d, slice.profile() + i), hn::LoadU(d, slice.counts() + i),
            slice.is_on_ring ? hn::Mul(flux, hn::LoadU(d, slice.ring_background() + i)) : flux);
    }
  }
}

}  // namespace

static PeakSums sum_vectors(std::span<const ShoeboxSlice> slices) {
  const Floats d;
  Vector profile = hn::Zero(d), counted = profile, pixels = profile, ring_background = profile,
         highest = profile;
  for_each_vector(slices, [&](const ShoeboxSlice& slice, size_t, Vector expected, Vector counts,
                              Vector ring) HWY_ATTR {
    const auto is_used = hn::Gt(expected, hn::Zero(d));
    profile = hn::Add(profile, expected);
    counted = hn::Add(counted, counts);
    pixels = hn::Add(pixels, hn::IfThenElseZero(is_used, hn::Set(d, slice.flux)));
    ring_background = hn::Add(ring_background, hn::IfThenElseZero(is_used, ring));
    highest = hn::Max(highest, expected);
  });
  return {total_of(profile), total_of(counted), total_of(pixels), total_of(ring_background),
          hn::GetLane(hn::MaxOfLanes(d, highest))};
}

static WeightedSums<float> weigh_vectors(std::span<const ShoeboxSlice> slices, float level,
                                         float intensity) {
  const Floats d;
  Vector counted = hn::Zero(d), profile = counted, ring_background = counted, pixels = counted;
  for_each_vector(slices, [&](const ShoeboxSlice& slice, size_t, Vector expected, Vector counts,
                              Vector ring) HWY_ATTR {
    const auto variance =
        hn::Add(hn::Mul(hn::Set(d, level), ring), hn::Mul(hn::Set(d, intensity), expected));
    const auto weight =
        hn::IfThenElseZero(hn::Gt(expected, hn::Zero(d)), hn::Div(expected, variance));
    counted = hn::Add(counted, hn::Mul(weight, counts));
    profile = hn::Add(profile, hn::Mul(weight, expected));
    ring_background = hn::Add(ring_background, hn::Mul(weight, ring));
    pixels = hn::Add(pixels, hn::Mul(weight, hn::Set(d, slice.flux)));
  });
  return {total_of(counted), total_of(profile), total_of(ring_background), total_of(pixels)};
}

static bool drop_vectors(std::span<const ShoeboxSlice> slices, float level, float intensity,
                         float highest) {
  const Floats d;
  const auto profile_error = hn::Set(d, kTopFraction * highest * intensity);
  bool has_dropped = false;
  for_each_vector(slices, [&](const ShoeboxSlice& slice, size_t i, Vector expected, Vector counts,
                              Vector ring) HWY_ATTR {
    const auto plausible = hn::Add(hn::Add(hn::Mul(hn::Set(d, level), ring), profile_error),
                                   hn::Mul(hn::Set(d, kProfileFactor * intensity), expected));
    const auto excess = hn::Sub(hn::Sub(counts, plausible), hn::Set(d, kOutlierCounts));
    const auto is_outlier = hn::And(
        hn::Gt(excess, hn::Zero(d)),
        hn::Gt(hn::Mul(excess, excess), hn::Mul(hn::Set(d, square(kOutlierSigmas)), plausible)));
    if (hn::AllFalse(d, is_outlier)) return;
    has_dropped = true;
    hn::StoreU(hn::IfThenZeroElse(is_outlier, expected), d, slice.profile() + i);
    hn::StoreU(hn::IfThenZeroElse(is_outlier, counts), d, slice.counts() + i);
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

PeakSums sum_peak(std::span<const ShoeboxSlice> slices) {
  return HWY_DYNAMIC_DISPATCH(sum_vectors)(slices);
}

WeightedSums<float> weigh_peak(std::span<const ShoeboxSlice> slices, float level, float intensity) {
  return HWY_DYNAMIC_DISPATCH(weigh_vectors)(slices, level, intensity);
}

bool drop_outliers(std::span<const ShoeboxSlice> slices, float level, float intensity,
                   float highest) {
  return HWY_DYNAMIC_DISPATCH(drop_vectors)(slices, level, intensity, highest);
}

}  // namespace harker
#endif
