#include "harker/integrate/peak_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/integrate/peak_loops.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kPeakLanes>;
using Ints = hn::RebindToSigned<Floats>;
using Counts = hn::RebindToUnsigned<Floats>;
using Words = hn::Rebind<uint16_t, Floats>;

size_t padded_size(int width, int height) {
  return (static_cast<size_t>(width) * height + kPeakLanes - 1) / kPeakLanes * kPeakLanes;
}

HWY_INLINE hn::Vec<Counts> load(const uint32_t* at) { return hn::LoadU(Counts(), at); }
HWY_INLINE hn::Vec<Counts> load(const uint16_t* at) {
  return hn::PromoteTo(Counts(), hn::LoadU(Words(), at));
}

HWY_INLINE hn::Vec<Ints> claims_of(hn::Vec<Floats> expected) {
  const Floats d;
  const auto claims = hn::Add(hn::Mul(expected, hn::Set(d, kClaimUnits)), hn::Set(d, 1));
  return hn::ConvertTo(Ints(), hn::IfThenElseZero(hn::Gt(expected, hn::Zero(d)), claims));
}

// Each row overwrites what the one before left past its end.
template <class T, class From>
HWY_INLINE void pack_rows(const RowRing<From>& rows, const Rectangle& box, T* packed) {
  const hn::CappedTag<T, kPeakLanes> d;
  const size_t width = box.width();
  for (int y = box.y0; y < box.y1; ++y, packed += width) {
    const T* const row = rows[y] + box.x0;
    for (size_t x = 0; x < width; x += hn::Lanes(d)) {
      hn::StoreU(hn::LoadU(d, row + x), d, packed + x);
    }
  }
}

template <class Pixel>
void take_from(const RowRing<const Pixel>& pixels, const ClaimRows& claims, const Rectangle& box,
               const CountScale& scale, const float* expected, uint32_t* scratch,
               ShoeboxSlice& slice) {
  const size_t size = padded_size(box.width(), box.height());
  auto* const stored = reinterpret_cast<Pixel*>(scratch);
  auto* const claimed = reinterpret_cast<uint16_t*>(scratch + size + kPeakLanes);
  pack_rows(pixels, box, stored);
  pack_rows(claims, box, claimed);

  const Floats d;
  const Ints ints;
  float* const profile = slice.profile();
  float* const counts = slice.counts();
  // The slice is not read until its last frame, and would only push the frame's rows out of the
  // cache.
  const bool is_aligned = reinterpret_cast<uintptr_t>(profile) % (kPeakLanes * sizeof(float)) == 0;
  const auto put = [&](hn::Vec<Floats> values, float* at) HWY_ATTR {
    is_aligned ? hn::Stream(values, d, at) : hn::StoreU(values, d, at);
  };
  auto on_overloads = hn::Zero(d);
  for (size_t i = 0; i < size; i += hn::Lanes(d)) {
    auto fraction = hn::LoadU(d, expected + i);
    const auto all = hn::BitCast(ints, load(claimed + i));
    const auto own = claims_of(fraction);
    const auto others = hn::Sub(all, own);
    const auto is_contaminated = hn::Or(hn::Eq(all, hn::Set(ints, kMaskedClaim)),
                                        hn::And(hn::Gt(others, hn::Set(ints, scale.harmless_claim)),
                                                hn::Gt(hn::ShiftLeft<kOutclaimBits>(others), own)));
    fraction = hn::IfThenZeroElse(hn::RebindMask(d, is_contaminated), fraction);
    const auto raw = load(stored + i);
    const auto is_over = hn::RebindMask(d, hn::Gt(raw, hn::Set(Counts(), scale.limit)));
    on_overloads = hn::Max(on_overloads, hn::IfThenElseZero(is_over, fraction));
    fraction = hn::IfThenZeroElse(is_over, fraction);
    const auto counted =
        hn::Mul(hn::Sub(hn::ConvertTo(d, hn::BitCast(ints, raw)), hn::Set(d, scale.pedestal)),
                hn::Set(d, scale.per_unit));
    put(fraction, profile + i);
    put(hn::IfThenElseZero(hn::Gt(fraction, hn::Zero(d)), counted), counts + i);
  }
  slice.is_overloaded = owns_overload(hn::GetLane(hn::MaxOfLanes(d, on_overloads)));
}

template <class Pixel>
BoxTotals scan_rows(const RowRing<const Pixel>& pixels, const ClaimRows& claims,
                    const Rectangle& box, uint32_t limit) {
  const Counts d;
  auto sum = hn::Zero(d), count = hn::Zero(d), largest = hn::Zero(d);
  for (size_t x = box.x0, end = box.x1; x < end; x += hn::Lanes(d)) {
    const auto inside = hn::FirstN(d, std::min(end - x, hn::Lanes(d)));
    for (int y = box.y0; y < box.y1; ++y) {
      auto value = load(pixels[y] + x);
      const auto is_free = hn::And(inside, hn::Eq(load(claims[y] + x), hn::Zero(d)));
      const auto usable = hn::AndNot(hn::Gt(value, hn::Set(d, limit)), is_free);
      value = hn::IfThenElseZero(usable, value);
      sum = hn::Add(sum, value);
      count = hn::Sub(count, hn::VecFromMask(d, usable));
      largest = hn::Max(largest, value);
    }
  }
  return {hn::GetLane(hn::SumOfLanes(d, sum)), hn::GetLane(hn::SumOfLanes(d, count)),
          hn::GetLane(hn::MaxOfLanes(d, largest))};
}

HWY_INLINE hn::Vec<Floats> between(hn::Vec<Floats> from, hn::Vec<Floats> to, hn::Vec<Floats> part) {
  return hn::Add(from, hn::Mul(part, hn::Sub(to, from)));
}

// Copies each node with the next, and the two of the line after.
HWY_INLINE void copy_pairs(const float* table, std::span<const int32_t> nodes, float* below,
                           float* above) {
  for (size_t first = 0; first < nodes.size(); first += kPeakLanes) {
    HWY_UNROLL(16)
    for (size_t i = first; i < first + kPeakLanes; ++i) {
      const float* const node = table + nodes[i];
      hwy::CopyBytes<2 * sizeof(float)>(node, below + 2 * i);
      hwy::CopyBytes<2 * sizeof(float)>(node + kProfileSide, above + 2 * i);
    }
  }
}

}  // namespace

// Gathers take several cycles for each lane on many processors, so the table's nodes are copied in
// pairs by plain loads. Passes over many vectors let those copies land before they are read.
static int32_t sample_vectors(const PeakEllipse& ellipse, const float* table, float* densities) {
  constexpr size_t kPixelsInPass = 256;
  const Floats d;
  const Ints ints;
  const PeakEllipse e = ellipse;
  const auto all = [&](auto value) HWY_ATTR { return hn::Set(d, static_cast<float>(value)); };
  const auto per_row = all(1.0F / static_cast<float>(e.width));
  auto places = hn::Iota(d, 0);
  auto total = hn::Zero(ints);
  HWY_ALIGN std::array<int32_t, kPixelsInPass> nodes;
  // A part of -1 along u marks a pixel outside the ellipse.
  HWY_ALIGN std::array<float, kPixelsInPass> parts_u, parts_v;
  HWY_ALIGN std::array<float, 2 * kPixelsInPass> below, above;
  for (size_t left = padded_size(e.width, e.height); left > 0;) {
    const size_t count = std::min(left, kPixelsInPass);
    for (size_t i = 0; i < count; i += hn::Lanes(d)) {
      const auto row = hn::Floor(hn::Mul(hn::Add(places, all(0.5)), per_row));
      const auto dx = hn::Add(all(e.left), hn::Sub(places, hn::Mul(row, all(e.width))));
      const auto dy = hn::Add(all(e.top), row);
      places = hn::Add(places, all(hn::Lanes(d)));
      const auto u = hn::Add(hn::Mul(all(e.ux), dx), hn::Mul(all(e.uy), dy));
      const auto v = hn::Add(hn::Mul(all(e.vx), dx), hn::Mul(all(e.vy), dy));
      const auto inside =
          hn::And(hn::Lt(row, all(e.height)),
                  hn::Lt(hn::Add(hn::Mul(u, u), hn::Mul(v, v)), all(e.radius_squared)));
      const auto a =
          hn::Mul(hn::Add(hn::IfThenElseZero(inside, u), all(kProfileReach)), all(kProfileSteps));
      const auto b =
          hn::Mul(hn::Add(hn::IfThenElseZero(inside, v), all(kProfileReach)), all(kProfileSteps));
      const auto column = hn::Floor(a), line = hn::Floor(b);
      hn::Store(hn::ConvertTo(ints, hn::Add(hn::Mul(line, all(kProfileSide)), column)), ints,
                &nodes[i]);
      hn::Store(hn::IfThenElse(inside, hn::Sub(a, column), all(-1)), d, &parts_u[i]);
      hn::Store(hn::Sub(b, line), d, &parts_v[i]);
    }
    copy_pairs(table, std::span(nodes).first(count), below.data(), above.data());
    for (size_t i = 0; i < count; i += hn::Lanes(d)) {
      const auto part = hn::Load(d, &parts_u[i]);
      const auto along = [&](const float* pairs) HWY_ATTR {
        const auto low = hn::Load(d, pairs), high = hn::Load(d, pairs + hn::Lanes(d));
#if HWY_TARGET == HWY_SCALAR
        return between(low, high, part);
#else
        return between(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low), part);
#endif
      };
      const auto density = hn::IfThenZeroElse(
          hn::Lt(part, hn::Zero(d)),
          between(along(&below[2 * i]), along(&above[2 * i]), hn::Load(d, &parts_v[i])));
      hn::StoreU(density, d, densities + i);
      total = hn::Add(total, hn::NearestInt(hn::Mul(density, all(kDensityUnits))));
    }
    densities += count;
    left -= count;
  }
  return hn::GetLane(hn::SumOfLanes(ints, total));
}

static void claim_vectors(float* expected, float scale, const Rectangle& box,
                          const ClaimRows& claims, uint16_t* scratch) {
  const Floats d;
  for (size_t i = 0, size = padded_size(box.width(), box.height()); i < size; i += hn::Lanes(d)) {
    const auto fraction = hn::Mul(hn::LoadU(d, expected + i), hn::Set(d, scale));
    hn::StoreU(fraction, d, expected + i);
    hn::StoreU(hn::DemoteTo(Words(), claims_of(fraction)), Words(), scratch + i);
  }
  const hn::CappedTag<uint16_t, kPeakLanes> words;
  const auto max_claim = hn::Set(words, kMaskedClaim - 1);
  const ClaimRows rows = claims;
  for (size_t x = 0, width = box.width(); x < width; x += hn::Lanes(words)) {
    const auto inside = hn::FirstN(words, std::min(width - x, hn::Lanes(words)));
    const uint16_t* own = scratch + x;
    for (int y = box.y0, end = box.y1; y < end; ++y, own += width) {
      uint16_t* const at = rows[y] + box.x0 + x;
      const auto before = hn::LoadU(words, at);
      const auto sum = hn::SaturatedAdd(before, hn::IfThenElseZero(inside, hn::LoadU(words, own)));
      hn::StoreU(hn::Max(before, hn::Min(sum, max_claim)), words, at);
    }
  }
}

static void release_vectors(const Rectangle& box, const ClaimRows& claims) {
  const hn::CappedTag<uint16_t, kPeakLanes> d;
  const ClaimRows rows = claims;
  for (size_t x = box.x0, end = box.x1; x < end; x += hn::Lanes(d)) {
    const auto inside = hn::FirstN(d, std::min(end - x, hn::Lanes(d)));
    for (int y = box.y0, last = box.y1 - 1; y <= last; ++y) {
      hn::StoreU(hn::IfThenZeroElse(inside, hn::LoadU(d, rows[y] + x)), d, rows[y] + x);
    }
  }
}

static void take_vectors(const PixelRows& pixels, const ClaimRows& claims, const Rectangle& box,
                         const CountScale& scale, const float* expected, uint32_t* scratch,
                         ShoeboxSlice& slice) {
  pixels.index() == 0
      ? take_from(std::get<0>(pixels), claims, box, scale, expected, scratch, slice)
      : take_from(std::get<1>(pixels), claims, box, scale, expected, scratch, slice);
}

static BoxTotals scan_vectors(const PixelRows& pixels, const ClaimRows& claims,
                              const Rectangle& box, uint32_t limit) {
  return pixels.index() == 0 ? scan_rows(std::get<0>(pixels), claims, box, limit)
                             : scan_rows(std::get<1>(pixels), claims, box, limit);
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(sample_vectors);
HWY_EXPORT(claim_vectors);
HWY_EXPORT(release_vectors);
HWY_EXPORT(take_vectors);
HWY_EXPORT(scan_vectors);

int32_t sample_profile(const PeakEllipse& ellipse, const float* table, float* densities) {
  return HWY_DYNAMIC_DISPATCH(sample_vectors)(ellipse, table, densities);
}

void claim_peak(float* expected, float scale, const Rectangle& box, const ClaimRows& claims,
                uint16_t* scratch) {
  HWY_DYNAMIC_DISPATCH(claim_vectors)(expected, scale, box, claims, scratch);
}

void release_peak(const Rectangle& box, const ClaimRows& claims) {
  HWY_DYNAMIC_DISPATCH(release_vectors)(box, claims);
}

void take_peak(const PixelRows& pixels, const ClaimRows& claims, const Rectangle& box,
               const CountScale& scale, const float* expected, uint32_t* scratch,
               ShoeboxSlice& slice) {
  HWY_DYNAMIC_DISPATCH(take_vectors)(pixels, claims, box, scale, expected, scratch, slice);
}

BoxTotals scan_box(const PixelRows& pixels, const ClaimRows& claims, const Rectangle& box,
                   uint32_t limit) {
  return HWY_DYNAMIC_DISPATCH(scan_vectors)(pixels, claims, box, limit);
}

}  // namespace harker
#endif
