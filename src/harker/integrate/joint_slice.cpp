#include "harker/integrate/joint_slice.h"

#include "harker/core/vector.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/integrate/joint_slice.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
// AVX2 and AVX-512 then add in the same order.
using Floats = hn::CappedTag<float, 8>;
using Vector = hn::Vec<Floats>;

// The relative error of a neighbour's counts in one pixel. It is generous, since the errors of a
// profile go together over several pixels.
constexpr float kNeighborError = 0.15F;
// A pixel may plausibly hold twice its signal, and this fraction of the reflections' parts on the
// frame, since a profile may be misplaced. An outlier exceeds that by six standard deviations and
// six counts.
constexpr float kMisplacedFraction = 0.04F, kOutlierSigmas = 6, kOutlierCounts = 6;
// Where no background pixel counted, the level is still not known to be zero.
constexpr float kMinLevel = 0.005F;

HWY_INLINE float total_of(Vector v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }

// Calls visit(index in the first slice, the second's profile there) for the pixels that they
// share. The lanes beyond those are zero.
template <class Visit>
HWY_INLINE void for_each_shared(const ShoeboxSlice& first, const ShoeboxSlice& second,
                                const Visit& visit) {
  const Floats d;
  const Rectangle &a = first.peak, &b = second.peak, shared = a.within(b);
  const auto lanes = static_cast<int>(hn::Lanes(d)), own_width = a.width(), other_width = b.width();
  for (int x = shared.x0; x < shared.x1; x += lanes) {
    const auto inside = hn::FirstN(d, std::min(shared.x1 - x, lanes));
    const float* from = second.profile() + (shared.y0 - b.y0) * other_width + x - b.x0;
    int index = (shared.y0 - a.y0) * own_width + x - a.x0;
    for (int y = shared.y0; y < shared.y1; ++y, from += other_width, index += own_width) {
      visit(index, hn::IfThenElseZero(inside, hn::LoadU(d, from)));
    }
  }
}

float counts_in(const WeightedSlice& s) {
  return std::max(s.intensity, 0.0F) * s.gain * static_cast<float>(s.slice->partiality);
}

}  // namespace

// `scratch` has three arrays, of which the first gets the weights. All are zero to begin with.
static SliceSums weigh_pixels(const WeightedSlice& own,
                              std::span<const WeightedSlice* const> neighbors, bool drops_outliers,
                              std::span<float> scratch) {
  const Floats d;
  const auto all = [&](auto value) HWY_ATTR { return hn::Set(d, static_cast<float>(value)); };
  const ShoeboxSlice& slice = *own.slice;
  float* const weights = scratch.data();
  float* const siblings = weights + scratch.size() / 3;
  float* const strangers = siblings + scratch.size() / 3;
  float on_frame = counts_in(own);
  for (const WeightedSlice* neighbor : neighbors) {
    const bool is_sibling = neighbor->unknown == own.unknown;
    float* const sums = is_sibling ? siblings : strangers;
    const Vector factor = all(neighbor->gain * (is_sibling ? 1 : neighbor->intensity));
    for_each_shared(slice, *neighbor->slice, [&](int i, Vector profile) HWY_ATTR {
      hn::StoreU(hn::Add(hn::LoadU(d, sums + i), hn::Mul(factor, profile)), d, sums + i);
    });
    on_frame += counts_in(*neighbor);
  }
  const Vector zero = hn::Zero(d),
               misplaced = all(drops_outliers ? kMisplacedFraction * on_frame : 1e15F);
  Vector right = zero, diagonal = zero, background = zero, weight = zero, information = zero,
         residual = zero, profile = zero, pixels = zero, under = zero, variances = zero,
         net_signal = zero, by_place = zero, by_row = zero;
  Vector places = hn::Iota(d, 0.5F);
  for (size_t i = 0, size = slice.size(); i < size; i += hn::Lanes(d)) {
    const Vector ring = slice.is_on_ring ? hn::LoadU(d, slice.ring_background() + i) : all(1);
    const Vector above = hn::Sub(hn::LoadU(d, slice.counts() + i), hn::Mul(all(own.level), ring));
    const Vector expected = hn::Mul(all(own.gain), hn::LoadU(d, slice.profile() + i));
    const Vector whole = hn::Add(expected, hn::LoadU(d, siblings + i));
    const Vector stranger = hn::LoadU(d, strangers + i), others = hn::Max(stranger, zero);
    const Vector signal = hn::Add(hn::Mul(all(std::max(own.intensity, 0.0F)), whole), others);
    const Vector mean = hn::Add(hn::Mul(all(std::max(own.level, kMinLevel)), ring), signal);
    const Vector allowed = hn::Add(signal, misplaced);
    const Vector excess =
        hn::Max(hn::Sub(above, hn::Add(hn::Add(signal, allowed), all(kOutlierCounts))), zero);
    const auto is_used = hn::And(
        hn::Gt(expected, zero), hn::Le(hn::Mul(excess, excess), hn::Mul(all(square(kOutlierSigmas)),
                                                                        hn::Add(mean, allowed))));
    const Vector variance =
        hn::Add(mean, hn::Mul(all(square(kNeighborError)), hn::Mul(others, others)));
    const Vector w = hn::IfThenElseZero(is_used, hn::Div(expected, variance));
    const Vector part = hn::IfThenElseZero(is_used, hn::Div(expected, whole));
    const Vector left = hn::Sub(above, stranger), net = hn::Mul(part, left);
    hn::StoreU(w, d, weights + i);
    right = hn::Add(right, hn::Mul(w, above));
    diagonal = hn::Add(diagonal, hn::Mul(w, whole));
    background = hn::Add(background, hn::Mul(w, ring));
    weight = hn::Add(weight, w);
    information = hn::Add(information, hn::Mul(w, expected));
    residual = hn::Add(residual, hn::Mul(w, left));
    profile = hn::Add(profile, hn::IfThenElseZero(is_used, expected));
    pixels = hn::Add(pixels, part);
    under = hn::Add(under, hn::Mul(part, ring));
    variances = hn::Add(variances, hn::Mul(part, variance));
    net_signal = hn::Add(net_signal, net);
    by_place = hn::Add(by_place, hn::Mul(net, places));
    by_row =
        hn::Add(by_row, hn::Mul(net, hn::Floor(hn::Mul(places, all(1.0 / slice.peak.width())))));
    places = hn::Add(places, all(hn::Lanes(d)));
  }
  SliceSums s{total_of(right), total_of(diagonal), total_of(background)};
  s.ring = own.level * (s.background - total_of(weight));
  s.own = total_of(information);
  s.residual = total_of(residual) - own.intensity * s.diagonal;
  s.profile = total_of(profile);
  s.pixels = total_of(pixels);
  s.under = total_of(under);
  s.variance = total_of(variances);
  s.signal = total_of(net_signal);
  const float rows = total_of(by_row);
  s.moment_x = total_of(by_place) - rows * static_cast<float>(slice.peak.width());
  s.moment_y = rows + s.signal / 2;
  return s;
}

static float couple_pixels(const ShoeboxSlice& own, const ShoeboxSlice& neighbor,
                           const float* weights) {
  const Floats d;
  Vector sum = hn::Zero(d);
  for_each_shared(own, neighbor, [&](int i, Vector profile) HWY_ATTR {
    sum = hn::Add(sum, hn::Mul(hn::LoadU(d, weights + i), profile));
  });
  return total_of(sum);
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(weigh_pixels);
HWY_EXPORT(couple_pixels);

SliceSums SliceWeigher::weigh(const WeightedSlice& own,
                              std::span<const WeightedSlice* const> neighbors,
                              bool drops_outliers) {
  scratch_.assign(3 * static_cast<size_t>(own.slice->capacity + kPeakLanes), 0);
  return HWY_DYNAMIC_DISPATCH(weigh_pixels)(own, neighbors, drops_outliers, scratch_);
}

float SliceWeigher::coupling(const WeightedSlice& own, const WeightedSlice& neighbor) const {
  return neighbor.gain *
         HWY_DYNAMIC_DISPATCH(couple_pixels)(*own.slice, *neighbor.slice, scratch_.data());
}

}  // namespace harker
#endif
