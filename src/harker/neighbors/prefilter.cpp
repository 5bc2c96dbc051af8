#include "harker/neighbors/prefilter.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/neighbors/prefilter.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Ints = hn::RebindToSigned<Floats>;

constexpr size_t kFewKeys = std::max<size_t>(32, 6 * hn::MaxLanes(Ints())), kPiece = 128;

// For each 8-bit mask, the positions of its set bits.
alignas(64) constexpr auto kLanesOfSet = [] {
  std::array<std::array<int32_t, 8>, 256> table{};
  for (unsigned set = 0; set < table.size(); ++set) {
    for (unsigned rest = set, n = 0; rest != 0; rest &= rest - 1) {
      table[set][n++] = std::countr_zero(rest);
    }
  }
  return table;
}();

// Stores a whole vector that starts with the chosen lanes, and returns their number. CompressStore
// takes a hundred cycles on some processors, and for short vectors Highway 1.0's Compress makes GCC
// copy a table at each call.
static HWY_INLINE size_t store_chosen(hn::Vec<Ints> values, hn::Mask<Ints> chosen, int32_t* to) {
  const Ints di;
  if constexpr (hn::MaxLanes(di) <= 8) {
    std::array<uint8_t, 8> set{};
    hn::StoreMaskBits(di, chosen, set.data());
    const auto lanes = hn::SetTableIndices(di, kLanesOfSet[set[0]].data());
    hn::StoreU(hn::TableLookupLanes(values, lanes), di, to);
  } else {
    hn::StoreU(hn::Compress(values, chosen), di, to);
  }
  return hn::CountTrue(di, chosen);
}

static HWY_INLINE hn::Vec<Floats> squared_distances(const CandidatePoints& points,
                                                    const PrefilterQuery& query, size_t i,
                                                    float added) {
  const Floats d;
  const auto x = hn::Sub(hn::LoadU(d, points.x + i), hn::Set(d, query.x));
  const auto y = hn::Sub(hn::LoadU(d, points.y + i), hn::Set(d, query.y));
  const auto z = hn::Sub(hn::LoadU(d, points.z + i), hn::Set(d, query.z));
  return hn::MulAdd(x, x, hn::MulAdd(y, y, hn::MulAdd(z, z, hn::Set(d, added))));
}

// The result is negative in the lanes whose atom index is at least min_index.
static HWY_INLINE hn::Vec<Ints> by_index(const CandidatePoints& points, const PrefilterQuery& query,
                                         size_t i) {
  const Ints di;
  return hn::Sub(hn::Set(di, query.min_index - 1), hn::LoadU(di, points.index + i));
}

static void copy_all_runs(const AtomColumns& atoms, std::span<const AtomRun> runs,
                          const PointColumns& points) {
  const hn::CappedTag<double, 8> d;
  const hn::Rebind<float, decltype(d)> floats;
  const hn::Rebind<int32_t, decltype(d)> ints;
  const AtomColumns from = atoms;
  const PointColumns to = points;
  size_t filled = 0;
  for (const AtomRun run : runs) {
    for (size_t i = run.begin, n = filled; i < run.end; i += hn::Lanes(d), n += hn::Lanes(d)) {
      for (int axis = 0; axis < 3; ++axis) {
        const auto pos = hn::Sub(hn::LoadU(d, from.pos[axis] + i), hn::Set(d, run.origin[axis]));
        hn::StoreU(hn::DemoteTo(floats, pos), floats, to.pos[axis] + n);
      }
      hn::StoreU(hn::LoadU(ints, from.index + i), ints, to.index + n);
      hn::StoreU(hn::Add(hn::Iota(ints, 0), hn::Set(ints, static_cast<int32_t>(i))), ints,
                 to.slot + n);
      hn::StoreU(hn::Set(ints, run.image), ints, to.image + n);
    }
    filled += run.end - run.begin;
  }
}

// Local copies keep the loop's constants in registers. They go field by field, as the caller has
// just stored them, since a wider load would stall.
static HWY_INLINE std::pair<CandidatePoints, PrefilterQuery> copied(const CandidatePoints& p,
                                                                    const PrefilterQuery& q) {
  return {{p.x, p.y, p.z, p.index, p.count}, {q.x, q.y, q.z, q.radius_squared, q.min_index}};
}

static size_t prefilter(const CandidatePoints& all, const PrefilterQuery& wanted, float bias,
                        int id_bits, int32_t* HWY_RESTRICT keys) {
  const auto [points, query] = copied(all, wanted);
  const Ints di;
  auto ids = hn::Iota(di, 0);
  const auto beyond = hn::BitCast(di, hn::Set(Floats(), bias + query.radius_squared));
  const auto level_bits = hn::Set(di, -(1 << id_bits));
  size_t count = 0;
  for (size_t i = 0; i < points.count; i += hn::Lanes(di)) {
    const auto bits = hn::BitCast(di, squared_distances(points, query, i, bias));
    const auto inside =
        hn::Lt(hn::And(hn::Sub(bits, beyond), by_index(points, query, i)), hn::Zero(di));
    count += store_chosen(hn::OrAnd(ids, hn::ShiftLeft<8>(bits), level_bits), inside, keys + count);
    ids = hn::Add(ids, hn::Set(di, static_cast<int32_t>(hn::Lanes(di))));
  }
  return count;
}

static size_t count_within(const CandidatePoints& points, const PrefilterQuery& query,
                           float margin) {
  const Floats d;
  const Ints di;
  auto count = hn::Zero(di);
  auto nearest_miss = hn::Set(d, margin);
  for (size_t i = 0; i < points.count; i += hn::Lanes(di)) {
    const auto excess = squared_distances(points, query, i, -query.radius_squared);
    count = hn::Sub(
        count, hn::BroadcastSignBit(hn::And(hn::BitCast(di, excess), by_index(points, query, i))));
    nearest_miss = hn::Min(nearest_miss, hn::Abs(excess));
  }
  if (!hn::AllFalse(d, hn::Lt(nearest_miss, hn::Set(d, margin)))) return SIZE_MAX;
  return hn::GetLane(hn::SumOfLanes(di, count));
}

// Adds 1 in the chosen lanes. AVX-512 can mask an addition; elsewhere a mask is a vector of -1.
static HWY_INLINE hn::Vec<Ints> counted(hn::Vec<Ints> counts, hn::Mask<Ints> chosen) {
  if constexpr (hn::MaxLanes(Ints()) > 8) {
    return hn::IfThenElse(chosen, hn::Add(counts, hn::Set(Ints(), 1)), counts);
  }
  return hn::Sub(counts, hn::VecFromMask(Ints(), chosen));
}

// A rank sort: a key goes to the number of smaller keys. It is quadratic, but has no branches.
static HWY_INLINE void sort_few(int32_t* HWY_RESTRICT keys, size_t count) {
  const Ints di;
  const size_t lanes = hn::Lanes(di);
  std::array<int32_t, kFewKeys + kSimdPadding> copy, ranks;
  for (size_t i = 0; i < count; i += 2 * lanes) {
    const auto first = hn::LoadU(di, keys + i);
    const auto second = hn::LoadU(di, keys + i + lanes);
    auto first_rank = hn::Zero(di), second_rank = hn::Zero(di);
    for (size_t j = 0; j < count; ++j) {
      const auto other = hn::Set(di, keys[j]);
      first_rank = counted(first_rank, hn::Lt(other, first));
      second_rank = counted(second_rank, hn::Lt(other, second));
    }
    hn::StoreU(first, di, &copy[i]);
    hn::StoreU(second, di, &copy[i + lanes]);
    hn::StoreU(first_rank, di, &ranks[i]);
    hn::StoreU(second_rank, di, &ranks[i + lanes]);
  }
  for (size_t n = 0; n < count; ++n) keys[ranks[n]] = copy[n];
}

// A quicksort about the mean. Its vector stores overrun, so the upper part waits in `scratch` while
// the lower part is sorted in place.
static void sort_all(int32_t* keys, size_t count, int32_t* scratch) {
  const Ints di;
  while (count > kFewKeys) {
    int64_t sum = 0;
    for (size_t i = 0; i < count; ++i) sum += keys[i];
    const auto pivot = hn::Set(di, static_cast<int32_t>(sum / static_cast<int64_t>(count)));
    size_t low = 0, high = 0;
    for (size_t i = 0; i < count; i += hn::Lanes(di)) {
      const auto some = hn::LoadU(di, keys + i);
      const auto is_key = hn::FirstN(di, std::min(count - i, hn::Lanes(di)));
      const auto is_high = hn::And(is_key, hn::Gt(some, pivot));
      const auto is_low = hn::AndNot(is_high, is_key);
      low += store_chosen(some, is_low, keys + low);
      high += store_chosen(some, is_high, scratch + high);
    }
    sort_all(keys, low, scratch + high);
    keys += low;
    count = high;
    for (size_t i = 0; i < count; i += hn::Lanes(di)) {
      hn::StoreU(hn::LoadU(di, scratch + i), di, keys + i);
    }
  }
  sort_few(keys, count);
}

// An index and its shift are loaded as one vector of four integers.
static_assert(offsetof(WrappedAtom, shift) == offsetof(WrappedAtom, index) + 4 &&
              offsetof(CellImage, given) == offsetof(CellImage, reduced) + 12);

template <bool kIsAllCentral>
static HWY_INLINE void fill_indices_and_shifts(const KeyLookup lookup, const WrappedAtom& self,
                                               std::span<const int32_t> keys,
                                               NeighborEntry* HWY_RESTRICT row, const char* ahead,
                                               size_t step, double* HWY_RESTRICT squares) {
  const hn::CappedTag<int32_t, 4> di;
  const Vec3 from = self.pos;
  const std::array back{0, -self.shift[0], -self.shift[1], -self.shift[2]};
  constexpr std::array kOnlyShift{0, -1, -1, -1};
  for (size_t n = 0; n < keys.size(); ++n) {
    const WrappedAtom& other = lookup.atom_of(keys[n]);
    const CellImage& image = lookup.image_of(keys[n]);
    const Vec3 v =
        kIsAllCentral ? minus(other.pos, from) : separation(from, other.pos, image.offset);
    squares[n] = inner(v, v);
    __builtin_prefetch(ahead + n * step, 1);
    for (size_t i = 0; i < 4; i += hn::Lanes(di)) {
      auto numbers = hn::Add(hn::LoadU(di, &other.index + i), hn::LoadU(di, &back[i]));
      if constexpr (!kIsAllCentral) {
        numbers = hn::Add(
            numbers, hn::And(hn::LoadU(di, &image.reduced[2] + i), hn::LoadU(di, &kOnlyShift[i])));
      }
      hn::StoreU(numbers, di, &row[n].index + i);
    }
  }
}

// This is make_entry and distance_of in SIMD, operation for operation, so the bits are the same.
static bool fill_all(const KeyLookup& lookup, const WrappedAtom& self,
                     std::span<const int32_t> keys, NeighborEntry* row,
                     std::span<const NeighborEntry> next_row) {
  const hn::CappedTag<double, 4> d;
  std::array<double, kPiece + 4> lengths;
  double last = 0;
  bool is_increasing = true;
  // The next row is asked for evenly while this one is filled, and then what is left of it.
  constexpr size_t kCacheLine = 64;
  const auto* const ahead = reinterpret_cast<const char*>(next_row.data());
  const size_t step = std::min(next_row.size_bytes() / (keys.size() + 1) + 1, kCacheLine);
  for (size_t first = 0; first < keys.size(); first += kPiece) {
    const auto piece = keys.subspan(first, std::min(kPiece, keys.size() - first));
    std::fill_n(&lengths[piece.size() / 4 * 4], 4, 0);
    if (lookup.is_all_central) {
      fill_indices_and_shifts<true>(lookup, self, piece, row + first, ahead + first * step, step,
                                    lengths.data());
    } else {
      fill_indices_and_shifts<false>(lookup, self, piece, row + first, ahead + first * step, step,
                                     lengths.data());
    }
    for (size_t n = 0; n < piece.size(); n += hn::Lanes(d)) {
      const auto length = hn::Sqrt(hn::LoadU(d, &lengths[n]));
      const auto spread = hn::Mul(length, hn::Set(d, kVeltkampFactor));
      hn::StoreU(hn::Sub(spread, hn::Sub(spread, length)), d, &lengths[n]);
    }
    for (size_t n = 0; n < piece.size(); ++n) {
      is_increasing &= lengths[n] > last;
      last = row[first + n].distance = lengths[n];
    }
  }
  for (size_t at = keys.size() * step; at < next_row.size_bytes(); at += kCacheLine) {
    __builtin_prefetch(ahead + at, 1);
  }
  return is_increasing;
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(prefilter);
HWY_EXPORT(count_within);
HWY_EXPORT(sort_all);
HWY_EXPORT(copy_all_runs);
HWY_EXPORT(fill_all);

void copy_runs(const AtomColumns& atoms, std::span<const AtomRun> runs,
               const PointColumns& points) {
  HWY_DYNAMIC_DISPATCH(copy_all_runs)(atoms, runs, points);
}

// The lowest bit of the exponent is shifted into the key's sign, and so must be clear.
float key_bias(double radius_squared) {
  constexpr uint32_t kStep = 1U << 24;
  return std::bit_cast<float>(
      (std::bit_cast<uint32_t>(static_cast<float>(1.001 * radius_squared)) / kStep + 1) * kStep);
}

size_t prefilter_points(const CandidatePoints& points, const PrefilterQuery& query, float bias,
                        int id_bits, int32_t* keys) {
  return HWY_DYNAMIC_DISPATCH(prefilter)(points, query, bias, id_bits, keys);
}

size_t count_points_within(const CandidatePoints& points, const PrefilterQuery& query,
                           float margin) {
  return HWY_DYNAMIC_DISPATCH(count_within)(points, query, margin);
}

void sort_keys(int32_t* keys, size_t count, int32_t* scratch) {
  HWY_DYNAMIC_DISPATCH(sort_all)(keys, count, scratch);
}

bool fill_entries(const KeyLookup& lookup, const WrappedAtom& self, std::span<const int32_t> keys,
                  NeighborEntry* row, std::span<const NeighborEntry> next_row) {
  return HWY_DYNAMIC_DISPATCH(fill_all)(lookup, self, keys, row, next_row);
}

}  // namespace harker
#endif
