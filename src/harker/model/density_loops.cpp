#include "harker/model/density_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/model/density_loops.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kTilePoints>;
using V = hn::Vec<Floats>;

HWY_INLINE V all(float value) { return hn::Set(Floats(), value); }
HWY_INLINE V times_plus(V a, V b, V c) { return hn::Add(hn::Mul(a, b), c); }
HWY_INLINE V combined(const float* factors, V x, V y, V z) {
  return times_plus(all(factors[2]), z,
                    times_plus(all(factors[1]), y, hn::Mul(all(factors[0]), x)));
}
HWY_INLINE V squared_length(V x, V y, V z) {
  return times_plus(z, z, times_plus(y, y, hn::Mul(x, x)));
}

HWY_INLINE V powers_of_two(V power) {
  const hn::RebindToUnsigned<Floats> words;
  const V x = hn::Max(power, all(kMinPower));
  const V shifted = hn::Add(x, all(kRounder));
  const V f = hn::Sub(x, hn::Sub(shifted, all(kRounder)));
  V near_one = times_plus(all(kPower4), f, all(kPower3));
  near_one = times_plus(near_one, f, all(kPower2));
  near_one = times_plus(near_one, f, all(kPower1));
  near_one = times_plus(near_one, f, all(1));
  return hn::BitCast(Floats(), hn::Add(hn::BitCast(words, near_one),
                                       hn::ShiftLeft<23>(hn::BitCast(words, shifted))));
}

// The first points of the vectors in the tiles that an atom may reach.
class ReachedVectors {
 public:
  ReachedVectors(const Bricks& bricks, const BrickEntry& entry) {
    constexpr int kTiles = Bricks::kTiles;
    const float limit = square(std::sqrt(bricks.atoms[entry.atom].reach2) + bricks.tile_radius);
    const auto lanes = static_cast<int>(hn::Lanes(Floats()));
    std::array<float, kTiles> distances;
    for (int t = 0; t < kTiles; t += lanes) {
      const auto along = [&](int axis, float offset) HWY_ATTR {
        return hn::Add(hn::LoadU(Floats(), &bricks.tiles[axis * kTiles + t]), all(offset));
      };
      hn::StoreU(squared_length(along(0, entry.x), along(1, entry.y), along(2, entry.z)), Floats(),
                 &distances[t]);
    }
    for (int t = 0; t < kTiles; ++t) {
      for (int part = 0; part < kTilePoints; part += lanes) {
        firsts_[count_] = t * kTilePoints + part;
        count_ += distances[t] < limit ? 1 : 0;
      }
    }
  }
  const int* begin() const { return firsts_.data(); }
  const int* end() const { return firsts_.data() + count_; }

 private:
  std::array<int, kBrickPoints> firsts_;
  int count_ = 0;
};

// Calls visit(first point, whether it is in reach, coordinates along the atom's axes, r^2).
template <bool kIsAnisotropic, class Visit>
HWY_INLINE void each_vector(const Bricks& bricks, const BrickEntry& entry, const DensityAtom& atom,
                            const Visit& visit) {
  for (const int p : ReachedVectors(bricks, entry)) {
    const float* points = &bricks.points[p];
    const V x = hn::Add(hn::LoadU(Floats(), points), all(entry.x));
    const V y = hn::Add(hn::LoadU(Floats(), points + kBrickPoints), all(entry.y));
    const V z = hn::Add(hn::LoadU(Floats(), points + 2 * kBrickPoints), all(entry.z));
    const V r2 = squared_length(x, y, z);
    const auto inside = hn::Lt(r2, all(atom.reach2));
    if constexpr (kIsAnisotropic) {
      visit(p, inside, combined(atom.axes[0], x, y, z), combined(atom.axes[1], x, y, z),
            combined(atom.axes[2], x, y, z), r2);
    } else {
      visit(p, inside, x, y, z, r2);
    }
  }
}

template <bool kIsAnisotropic>
HWY_INLINE V gaussian(const DensityAtom& atom, int j, V x, V y, V z, V r2) {
  const V power = kIsAnisotropic
                      ? combined(atom.decays[j], hn::Mul(x, x), hn::Mul(y, y), hn::Mul(z, z))
                      : hn::Mul(all(atom.decays[j][0]), r2);
  return hn::Mul(all(atom.heights[j]), powers_of_two(power));
}

template <bool kIsAnisotropic>
void add_atom(const Bricks& bricks, const BrickEntry& entry, float* HWY_RESTRICT density) {
  const DensityAtom& atom = bricks.atoms[entry.atom];
  each_vector<kIsAnisotropic>(
      bricks, entry, atom, [&](int p, auto inside, V x, V y, V z, V r2) HWY_ATTR {
        V sum = gaussian<kIsAnisotropic>(atom, 0, x, y, z, r2);
        for (int j = 1; j < kGaussians; ++j) {
          sum = hn::Add(sum, gaussian<kIsAnisotropic>(atom, j, x, y, z, r2));
        }
        hn::StoreU(hn::Add(hn::LoadU(Floats(), density + p), hn::IfThenElseZero(inside, sum)),
                   Floats(), density + p);
      });
}

// A Gaussian is exp(-sum k x^2) with k = 4 pi^2 / B, so that moving the atom gives it the factor
// 2 k x, and raising B the factor sum (k^2 x^2 - k / 2) / (4 pi^2).
template <bool kIsAnisotropic>
std::array<float, 4> differentiate_atom(const Bricks& bricks, const BrickEntry& entry,
                                        const float* weights) {
  const DensityAtom& atom = bricks.atoms[entry.atom];
  std::array<std::array<float, 3>, kGaussians> k, k2;
  std::array<float, kGaussians> offsets{};
  for (int j = 0; j < kGaussians; ++j) {
    for (int i = 0; i < 3; ++i) {
      k[j][i] = -atom.decays[j][i] * std::numbers::ln2_v<float>;
      k2[j][i] = square(k[j][i]);
      offsets[j] -= k[j][i] / 2;
    }
  }
  V by_x = all(0), by_y = all(0), by_z = all(0), by_b = all(0);
  each_vector<kIsAnisotropic>(
      bricks, entry, atom, [&](int p, auto inside, V x, V y, V z, V r2) HWY_ATTR {
        V pull_x = all(0), pull_y = all(0), pull_z = all(0), spread = all(0);
        for (int j = 0; j < kGaussians; ++j) {
          const V value = gaussian<kIsAnisotropic>(atom, j, x, y, z, r2);
          pull_x = hn::MulAdd(value, all(k[j][0]), pull_x);
          V factor =
              hn::MulAdd(all(k2[j][0]), kIsAnisotropic ? hn::Mul(x, x) : r2, all(offsets[j]));
          if constexpr (kIsAnisotropic) {
            pull_y = hn::MulAdd(value, all(k[j][1]), pull_y);
            pull_z = hn::MulAdd(value, all(k[j][2]), pull_z);
            factor = hn::MulAdd(all(k2[j][1]), hn::Mul(y, y), factor);
            factor = hn::MulAdd(all(k2[j][2]), hn::Mul(z, z), factor);
          }
          spread = hn::MulAdd(value, factor, spread);
        }
        const V weight = hn::IfThenElseZero(inside, hn::LoadU(Floats(), weights + p));
        by_x = hn::MulAdd(hn::Mul(weight, x), pull_x, by_x);
        by_y = hn::MulAdd(hn::Mul(weight, y), kIsAnisotropic ? pull_y : pull_x, by_y);
        by_z = hn::MulAdd(hn::Mul(weight, z), kIsAnisotropic ? pull_z : pull_x, by_z);
        by_b = hn::MulAdd(weight, spread, by_b);
      });
  const auto total = [](V v) HWY_ATTR { return hn::GetLane(hn::SumOfLanes(Floats(), v)); };
  const std::array<float, 3> own{2 * total(by_x), 2 * total(by_y), 2 * total(by_z)};
  std::array<float, 4> gradient{own[0], own[1], own[2],
                                total(by_b) / static_cast<float>(4 * kPi * kPi)};
  for (int i = 0; kIsAnisotropic && i < 3; ++i) {
    gradient[i] = own[0] * atom.axes[0][i] + own[1] * atom.axes[1][i] + own[2] * atom.axes[2][i];
  }
  return gradient;
}

void gather_entries(const Bricks& bricks, size_t brick, BrickValues& density) {
  density.fill(0);
  for (const BrickEntry& entry : bricks.entries_of(brick)) {
    bricks.atoms[entry.atom].is_anisotropic != 0 ? add_atom<true>(bricks, entry, density.data())
                                                 : add_atom<false>(bricks, entry, density.data());
  }
}

void differentiate_entries(const Bricks& bricks, size_t brick, const BrickValues& weights,
                           std::array<float, 4>* gradients) {
  for (const BrickEntry& entry : bricks.entries_of(brick)) {
    *gradients++ = bricks.atoms[entry.atom].is_anisotropic != 0
                       ? differentiate_atom<true>(bricks, entry, weights.data())
                       : differentiate_atom<false>(bricks, entry, weights.data());
  }
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(gather_entries);
HWY_EXPORT(differentiate_entries);

void gather_brick(const Bricks& bricks, size_t brick, BrickValues& density) {
  HWY_DYNAMIC_DISPATCH(gather_entries)(bricks, brick, density);
}

void differentiate_brick(const Bricks& bricks, size_t brick, const BrickValues& weights,
                         std::array<float, 4>* gradients) {
  HWY_DYNAMIC_DISPATCH(differentiate_entries)(bricks, brick, weights, gradients);
}

}  // namespace harker
#endif
