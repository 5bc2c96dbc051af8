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

HWY_INLINE float total(V v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }
constexpr auto kPerB = static_cast<float>(1 / (4 * kPi * kPi));

// A Gaussian is exp(-k r^2) with k = 4 pi^2 / B, so that moving the atom gives it the factor 2 k x,
// and raising B the factor (k^2 r^2 - 3 k / 2) / (4 pi^2).
BrickGradient differentiate_isotropic(const Bricks& bricks, const BrickEntry& entry,
                                      const float* weights) {
  const DensityAtom& atom = bricks.atoms[entry.atom];
  std::array<float, kGaussians> k;
  for (int j = 0; j < kGaussians; ++j) k[j] = -atom.decays[j][0] * std::numbers::ln2_v<float>;
  V by_x = all(0), by_y = all(0), by_z = all(0), by_b = all(0), by_scale = all(0);
  each_vector<false>(bricks, entry, atom, [&](int p, auto inside, V x, V y, V z, V r2) HWY_ATTR {
    V sum = all(0), pull = all(0), spread = all(0);
    for (int j = 0; j < kGaussians; ++j) {
      const V value = gaussian<false>(atom, j, x, y, z, r2);
      sum = hn::Add(sum, value);
      pull = hn::MulAdd(value, all(k[j]), pull);
      spread = hn::MulAdd(value, all(k[j] * k[j]), spread);
    }
    const V weight = hn::IfThenElseZero(inside, hn::LoadU(Floats(), weights + p));
    const V weighted = hn::Mul(weight, pull);
    by_x = hn::MulAdd(weighted, x, by_x);
    by_y = hn::MulAdd(weighted, y, by_y);
    by_z = hn::MulAdd(weighted, z, by_z);
    by_b = hn::MulAdd(weight, hn::MulAdd(spread, r2, hn::Mul(pull, all(-1.5F))), by_b);
    by_scale = hn::MulAdd(weight, sum, by_scale);
  });
  return {
      {2 * total(by_x), 2 * total(by_y), 2 * total(by_z)}, total(by_scale), {total(by_b) * kPerB}};
}

// Along the principal axes, element ij of B gives the factor (k_i x_i k_j x_j - [i = j] k_i / 2) /
// (4 pi^2). Each Gaussian's moments are summed in a pass of its own, which keeps them in registers.
BrickGradient differentiate_anisotropic(const Bricks& bricks, const BrickEntry& entry,
                                        const float* weights) {
  const DensityAtom& atom = bricks.atoms[entry.atom];
  alignas(64) std::array<BrickValues, 4> gathered;
  size_t count = 0;
  const size_t lanes = hn::Lanes(Floats());
  each_vector<true>(bricks, entry, atom, [&](int p, auto inside, V x, V y, V z, V) HWY_ATTR {
    hn::Store(x, Floats(), &gathered[0][count]);
    hn::Store(y, Floats(), &gathered[1][count]);
    hn::Store(z, Floats(), &gathered[2][count]);
    hn::Store(hn::IfThenElseZero(inside, hn::LoadU(Floats(), weights + p)), Floats(),
              &gathered[3][count]);
    count += lanes;
  });
  V by_x = all(0), by_y = all(0), by_z = all(0), by_scale = all(0);
  V xx = all(0), yy = all(0), zz = all(0), xy = all(0), xz = all(0), yz = all(0);
  for (int j = 0; j < kGaussians; ++j) {
    const auto k = [&](int i) { return -atom.decays[j][i] * std::numbers::ln2_v<float>; };
    V sum = all(0);
    for (size_t n = 0; n < count; n += lanes) {
      const auto load = [&](int i) HWY_ATTR { return hn::Load(Floats(), &gathered[i][n]); };
      const V value = hn::Mul(load(3), gaussian<true>(atom, j, load(0), load(1), load(2), all(0)));
      const V x = hn::Mul(load(0), all(k(0))), y = hn::Mul(load(1), all(k(1))),
              z = hn::Mul(load(2), all(k(2)));
      const V vx = hn::Mul(value, x), vy = hn::Mul(value, y), vz = hn::Mul(value, z);
      sum = hn::Add(sum, value);
      by_x = hn::Add(by_x, vx);
      by_y = hn::Add(by_y, vy);
      by_z = hn::Add(by_z, vz);
      xx = hn::MulAdd(vx, x, xx);
      yy = hn::MulAdd(vy, y, yy);
      zz = hn::MulAdd(vz, z, zz);
      xy = hn::MulAdd(vx, y, xy);
      xz = hn::MulAdd(vx, z, xz);
      yz = hn::MulAdd(vy, z, yz);
    }
    by_scale = hn::Add(by_scale, sum);
    xx = hn::MulAdd(sum, all(-k(0) / 2), xx);
    yy = hn::MulAdd(sum, all(-k(1) / 2), yy);
    zz = hn::MulAdd(sum, all(-k(2) / 2), zz);
  }
  return {{2 * total(by_x), 2 * total(by_y), 2 * total(by_z)},
          total(by_scale),
          {total(xx) * kPerB, total(yy) * kPerB, total(zz) * kPerB, total(xy) * kPerB,
           total(xz) * kPerB, total(yz) * kPerB}};
}

void gather_entries(const Bricks& bricks, size_t brick, BrickValues& density) {
  density.fill(0);
  for (const BrickEntry& entry : bricks.entries_of(brick)) {
    bricks.atoms[entry.atom].is_anisotropic != 0 ? add_atom<true>(bricks, entry, density.data())
                                                 : add_atom<false>(bricks, entry, density.data());
  }
}

void differentiate_entries(const Bricks& bricks, size_t brick, const BrickValues& weights,
                           BrickGradient* gradients) {
  for (const BrickEntry& entry : bricks.entries_of(brick)) {
    *gradients++ = bricks.atoms[entry.atom].is_anisotropic != 0
                       ? differentiate_anisotropic(bricks, entry, weights.data())
                       : differentiate_isotropic(bricks, entry, weights.data());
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
                         BrickGradient* gradients) {
  HWY_DYNAMIC_DISPATCH(differentiate_entries)(bricks, brick, weights, gradients);
}

}  // namespace harker
#endif
