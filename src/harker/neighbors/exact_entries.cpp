// The arithmetic is that of entry_for, between and distance_of, step for step, but in vectors.
#include "harker/neighbors/exact_entries.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/neighbors/exact_entries.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kPiece = 128;

// An index and the shift that follows it are four numbers in a row.
static_assert(offsetof(PlacedAtom, shift) == offsetof(PlacedAtom, index) + 4 &&
              offsetof(Image, given) == offsetof(Image, reduced) + 12);

template <bool kIsAllHome>
static HWY_INLINE void fill_but_distances(const KeyLookup lookup, const PlacedAtom& own,
                                          std::span<const int32_t> keys, Entry* HWY_RESTRICT row,
                                          const Entry* next_row, double* HWY_RESTRICT squares) {
  const hn::CappedTag<int32_t, 4> di;
  const Vec3 from = own.at;
  const std::array back{0, -own.shift[0], -own.shift[1], -own.shift[2]};
  constexpr std::array kOnlyShift{0, -1, -1, -1};
  for (size_t n = 0; n < keys.size(); ++n) {
    const PlacedAtom& other = lookup.atom_of(keys[n]);
    const Image& image = lookup.image_of(keys[n]);
    const Vec3 v = kIsAllHome ? minus(other.at, from) : between(from, other.at, image.offset);
    squares[n] = inner(v, v);
    __builtin_prefetch(next_row + n, 1);
    for (size_t i = 0; i < 4; i += hn::Lanes(di)) {
      auto numbers = hn::Add(hn::LoadU(di, &other.index + i), hn::LoadU(di, &back[i]));
      if constexpr (!kIsAllHome) {
        numbers = hn::Add(
            numbers, hn::And(hn::LoadU(di, &image.reduced[2] + i), hn::LoadU(di, &kOnlyShift[i])));
      }
      hn::StoreU(numbers, di, &row[n].index + i);
    }
  }
}

static bool fill_all(const KeyLookup& lookup, const PlacedAtom& own, std::span<const int32_t> keys,
                     Entry* row, const Entry* next_row) {
  const hn::CappedTag<double, 4> d;
  std::array<double, kPiece + 4> lengths;
  double last = 0;
  bool is_rising = true;
  for (size_t first = 0; first < keys.size(); first += kPiece) {
    const auto piece = keys.subspan(first, std::min(kPiece, keys.size() - first));
    std::fill_n(&lengths[piece.size() / 4 * 4], 4, 0);
    if (lookup.is_all_home) {
      fill_but_distances<true>(lookup, own, piece, row + first, next_row + first, lengths.data());
    } else {
      fill_but_distances<false>(lookup, own, piece, row + first, next_row + first, lengths.data());
    }
    for (size_t n = 0; n < piece.size(); n += hn::Lanes(d)) {
      const auto length = hn::Sqrt(hn::LoadU(d, &lengths[n]));
      const auto spread = hn::Mul(length, hn::Set(d, kLengthSplitter));
      hn::StoreU(hn::Sub(spread, hn::Sub(spread, length)), d, &lengths[n]);
    }
    for (size_t n = 0; n < piece.size(); ++n) {
      is_rising &= lengths[n] > last;
      last = row[first + n].distance = lengths[n];
    }
  }
  return is_rising;
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(fill_all);

bool fill_entries(const KeyLookup& lookup, const PlacedAtom& own, std::span<const int32_t> keys,
                  Entry* row, const Entry* next_row) {
  return HWY_DYNAMIC_DISPATCH(fill_all)(lookup, own, keys, row, next_row);
}

}  // namespace harker
#endif
