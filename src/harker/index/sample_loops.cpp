#include "harker/index/samples.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/index/sample_loops.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
// Two vectors of samples share each term, which halves the broadcasts.
using Words = hn::CappedTag<uint16_t, kSampleBlock / 2>;
using V = hn::Vec<Words>;

HWY_INLINE V all(uint16_t value) { return hn::Set(Words(), value); }
HWY_INLINE V times_plus(V a, V b, V c) { return hn::Add(hn::Mul(a, b), c); }
HWY_INLINE V gaps(V phases) {
  return hn::BitCast(Words(), hn::Abs(hn::BitCast(hn::RebindToSigned<Words>(), phases)));
}
HWY_INLINE V rewarded(V score, V gap) {
  return hn::Add(score, hn::ShiftRight<kRewardShift>(hn::SaturatedSub(all(kRewardReach), gap)));
}
HWY_INLINE V turning_gaps(const TurningPhase& p, V cosine, V sine) {
  return gaps(times_plus(cosine, all(p.by_cosine), times_plus(sine, all(p.by_sine), all(p.fixed))));
}
HWY_INLINE V turn_gaps(const TurnTerms& t, V cosine, V sine) {
  return hn::Max(hn::Max(turning_gaps(t.second, cosine, sine), turning_gaps(t.third, cosine, sine)),
                 all(t.gap));
}

void sum_directions(const Samples& samples, std::span<const DirectionTerms> terms,
                    uint16_t* scores) {
  const Words d;
  const size_t lanes = hn::Lanes(d), count = samples.count;
  for (size_t i = 0; i < count; i += 2 * lanes) {
    const uint16_t* first = &samples.values[i];
    const V x0 = hn::LoadU(d, first), x1 = hn::LoadU(d, first + lanes);
    const V y0 = hn::LoadU(d, first + count), y1 = hn::LoadU(d, first + count + lanes);
    const V z0 = hn::LoadU(d, first + 2 * count), z1 = hn::LoadU(d, first + 2 * count + lanes);
    V score0 = hn::Zero(d), score1 = hn::Zero(d);
    for (const DirectionTerms& t : terms) {
      const V x = all(t.x), y = all(t.y), z = all(t.z);
      score0 = rewarded(score0, gaps(times_plus(x0, x, times_plus(y0, y, hn::Mul(z0, z)))));
      score1 = rewarded(score1, gaps(times_plus(x1, x, times_plus(y1, y, hn::Mul(z1, z)))));
    }
    hn::StoreU(score0, d, scores + i);
    hn::StoreU(score1, d, scores + i + lanes);
  }
}

void sum_turns(const Samples& samples, std::span<const TurnTerms> terms, uint16_t* scores) {
  const Words d;
  const size_t lanes = hn::Lanes(d), count = samples.count;
  for (size_t i = 0; i < count; i += 2 * lanes) {
    const uint16_t* first = &samples.values[i];
    const V cosine0 = hn::LoadU(d, first), cosine1 = hn::LoadU(d, first + lanes);
    const V sine0 = hn::LoadU(d, first + count), sine1 = hn::LoadU(d, first + count + lanes);
    V score0 = hn::Zero(d), score1 = hn::Zero(d);
    for (const TurnTerms& t : terms) {
      score0 = rewarded(score0, turn_gaps(t, cosine0, sine0));
      score1 = rewarded(score1, turn_gaps(t, cosine1, sine1));
    }
    hn::StoreU(score0, d, scores + i);
    hn::StoreU(score1, d, scores + i + lanes);
  }
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(sum_directions);
HWY_EXPORT(sum_turns);

void score_directions(const Samples& samples, std::span<const DirectionTerms> terms,
                      uint16_t* scores) {
  HWY_DYNAMIC_DISPATCH(sum_directions)(samples, terms, scores);
}

void score_turns(const Samples& samples, std::span<const TurnTerms> terms, uint16_t* scores) {
  HWY_DYNAMIC_DISPATCH(sum_turns)(samples, terms, scores);
}

}  // namespace harker
#endif
