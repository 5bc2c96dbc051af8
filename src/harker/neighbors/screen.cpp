#include "harker/neighbors/screen.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/neighbors/screen.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Ints = hn::RebindToSigned<Floats>;

static HWY_INLINE hn::Vec<Floats> squared_distances(const ScreenPoints& points,
                                                    const ScreenQuery& query, size_t i) {
  const Floats d;
  const auto x = hn::Sub(hn::LoadU(d, points.x + i), hn::Set(d, query.x));
  const auto y = hn::Sub(hn::LoadU(d, points.y + i), hn::Set(d, query.y));
  const auto z = hn::Sub(hn::LoadU(d, points.z + i), hn::Set(d, query.z));
  return hn::MulAdd(x, x, hn::MulAdd(y, y, hn::Mul(z, z)));
}

static HWY_INLINE hn::Mask<Ints> passes(const ScreenPoints& points, const ScreenQuery& query,
                                        size_t i, hn::Vec<Floats> squared, float limit) {
  const Ints di;
  return hn::And(hn::RebindMask(di, hn::Le(squared, hn::Set(Floats(), limit))),
                 hn::Gt(hn::LoadU(di, points.index + i), hn::Set(di, query.least_index - 1)));
}

// The structs are copied so that the stores cannot be taken to change them.
static size_t screen(const ScreenPoints points, const ScreenQuery query, float scale, int slot_bits,
                     int32_t* HWY_RESTRICT keys) {
  const Ints di;
  auto slots = hn::Iota(di, 0);
  size_t count = 0;
  for (size_t i = 0; i < points.count; i += hn::Lanes(di)) {
    const auto squared = squared_distances(points, query, i);
    const auto inside = passes(points, query, i, squared, query.radius_squared);
    const auto level = hn::ConvertTo(di, hn::Mul(squared, hn::Set(Floats(), scale)));
    // Not CompressStore, which some processors take a hundred cycles over.
    hn::StoreU(hn::Compress(hn::Or(hn::ShiftLeftSame(level, slot_bits), slots), inside), di,
               keys + count);
    count += hn::CountTrue(di, inside);
    slots = hn::Add(slots, hn::Set(di, static_cast<int32_t>(hn::Lanes(di))));
  }
  return count;
}

static size_t count_clear(const ScreenPoints points, const ScreenQuery query, float inner_squared) {
  const Ints di;
  size_t outer = 0, inner = 0;
  for (size_t i = 0; i < points.count; i += hn::Lanes(di)) {
    const auto squared = squared_distances(points, query, i);
    outer += hn::CountTrue(di, passes(points, query, i, squared, query.radius_squared));
    inner += hn::CountTrue(di, passes(points, query, i, squared, inner_squared));
  }
  return inner == outer ? outer : SIZE_MAX;
}

// A key's place is the number of smaller ones. That is quadratic, but has no branch to mispredict.
static void rank_keys(int32_t* HWY_RESTRICT keys, size_t count, int32_t* HWY_RESTRICT sorted) {
  const Ints di;
  const size_t lanes = hn::Lanes(di);
  if (count > 32 * lanes) {
    std::sort(sorted, std::copy_n(keys, count, sorted));
    return;
  }
  std::array<int32_t, kScreenPadding> ranks{};
  for (size_t i = 0; i < count; i += 2 * lanes) {
    const auto first = hn::LoadU(di, keys + i);
    const auto second = hn::LoadU(di, keys + i + lanes);
    auto first_rank = hn::Zero(di), second_rank = hn::Zero(di);
    for (size_t j = 0; j < count; ++j) {
      // No key is negative, so the sign of a difference is the comparison.
      const auto other = hn::Set(di, keys[j]);
      first_rank = hn::Sub(first_rank, hn::BroadcastSignBit(hn::Sub(other, first)));
      second_rank = hn::Sub(second_rank, hn::BroadcastSignBit(hn::Sub(other, second)));
    }
    hn::StoreU(first_rank, di, ranks.data());
    hn::StoreU(second_rank, di, ranks.data() + lanes);
    for (size_t n = 0; n < std::min(2 * lanes, count - i); ++n) sorted[ranks[n]] = keys[i + n];
  }
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(screen);
HWY_EXPORT(count_clear);
HWY_EXPORT(rank_keys);

size_t screen_points(const ScreenPoints& points, const ScreenQuery& query, float scale,
                     int slot_bits, int32_t* keys) {
  return HWY_DYNAMIC_DISPATCH(screen)(points, query, scale, slot_bits, keys);
}

size_t count_clear_points(const ScreenPoints& points, const ScreenQuery& query,
                          float inner_squared) {
  return HWY_DYNAMIC_DISPATCH(count_clear)(points, query, inner_squared);
}

void sort_keys(int32_t* keys, size_t count, int32_t* sorted) {
  HWY_DYNAMIC_DISPATCH(rank_keys)(keys, count, sorted);
}

}  // namespace harker
#endif
