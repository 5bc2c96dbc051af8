#include "harker/mr/mate_loops.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/mr/mate_loops.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using V = hn::Vec<Floats>;

HWY_INLINE V all(double value) { return hn::Set(Floats(), static_cast<float>(value)); }
HWY_INLINE V load(const BlockColumn& column, size_t n) { return hn::LoadU(Floats(), &column[n]); }

struct Phasors {
  V real, imaginary;
};

HWY_INLINE Phasors less(const Phasors& a, const Phasors& b) {
  return {hn::Sub(a.real, b.real), hn::Sub(a.imaginary, b.imaginary)};
}
HWY_INLINE Phasors scaled(const Phasors& a, V factor) {
  return {hn::Mul(a.real, factor), hn::Mul(a.imaginary, factor)};
}
HWY_INLINE Phasors stepped(const Phasors& from, const Phasors& step, V part) {
  return {hn::MulAdd(step.real, part, from.real), hn::MulAdd(step.imaginary, part, from.imaginary)};
}
HWY_INLINE Phasors product(const Phasors& a, const Phasors& b) {
  return {hn::NegMulAdd(a.imaginary, b.imaginary, hn::Mul(a.real, b.real)),
          hn::MulAdd(a.imaginary, b.real, hn::Mul(a.real, b.imaginary))};
}
HWY_INLINE void add_to(PhasorColumn& sums, size_t n, const Phasors& a) {
  hn::StoreU(hn::Add(load(sums.real, n), a.real), Floats(), &sums.real[n]);
  hn::StoreU(hn::Add(load(sums.imaginary, n), a.imaginary), Floats(), &sums.imaginary[n]);
}

HWY_INLINE V projected(const VectorBlock& s, size_t n, const Vec3& onto) {
  return hn::MulAdd(load(s[0], n), all(onto.x),
                    hn::MulAdd(load(s[1], n), all(onto.y), hn::Mul(load(s[2], n), all(onto.z))));
}

// exp(2 pi i cycles) to 1e-5, from Taylor's series of half the angle.
HWY_INLINE Phasors unit_phasors(V cycles) {
  const V half = hn::Mul(hn::Sub(cycles, hn::Round(cycles)), all(kPi)),
          squared = hn::Mul(half, half);
  V sine = all(1), cosine = all(1);
  HWY_UNROLL(5)
  for (int n = 10; n > 0; n -= 2) {
    sine = hn::NegMulAdd(hn::Mul(squared, all(1.0 / (n * (n + 1)))), sine, all(1));
    cosine = hn::NegMulAdd(hn::Mul(squared, all(1.0 / (n * (n - 1)))), cosine, all(1));
  }
  const Phasors root{cosine, hn::Mul(sine, half)};
  return product(root, root);
}

// The grid cells of a block's reflections under one image.
class Cells {
 public:
  Cells(const MolecularTransform::Table& table, const MoleculeImage& image, const VectorBlock& s) {
    const hn::RebindToSigned<Floats> ints;
    const std::array<size_t, 3> strides{1, table.row, table.plane};
    std::array<int32_t, kMateBlock> firsts;
    for (size_t n = 0; n < kMateBlock; n += hn::Lanes(ints)) {
      auto first = hn::Zero(ints);
      for (int i = 0; i < 3; ++i) {
        const V q = projected(s, n, image.to_molecule.rows[i]);
        const V place = hn::MulAdd(q, all(table.box[i]), all(table.half[i]));
        const auto whole = hn::ConvertTo(ints, place);
        hn::StoreU(q, Floats(), &q_[i][n]);
        hn::StoreU(hn::Sub(place, hn::ConvertTo(Floats(), whole)), Floats(), &fractions_[i][n]);
        first = hn::Add(first, hn::Mul(whole, hn::Set(ints, static_cast<int32_t>(strides[i]))));
      }
      hn::StoreU(first, ints, &firsts[n]);
    }
    // Two neighbours along x come in one load, which is far quicker than gathering four floats.
    const std::array<size_t, 4> steps{0, table.row, table.plane, table.plane + table.row};
    const Phasor* const values = table.values;
    for (size_t n = 0; n < kMateBlock; ++n) {
      for (size_t edge = 0; edge < 4; ++edge) {
        std::memcpy(&edges_[edge][4 * n], values + firsts[n] + steps[edge], 2 * sizeof(Phasor));
      }
    }
  }

  // Trilinear interpolation of the transform and of its gradient.
  template <bool kHasGradient>
  HWY_INLINE void add(size_t n, const Vec3& box, const Phasors& phase, MateSums& sums) const {
    const V u = load(fractions_[0], n), v = load(fractions_[1], n), w = load(fractions_[2], n);
    std::array<Phasors, 4> values{}, slopes{};
    HWY_UNROLL(4)
    for (size_t edge = 0; edge < 4; ++edge) {
      Phasors low{}, high{};
      hn::LoadInterleaved4(Floats(), &edges_[edge][4 * n], low.real, low.imaginary, high.real,
                           high.imaginary);
      slopes[edge] = less(high, low);
      values[edge] = stepped(low, slopes[edge], u);
    }
    const Phasors near_step = less(values[1], values[0]), far_step = less(values[3], values[2]);
    const Phasors near = stepped(values[0], near_step, v);
    const Phasors by_z = less(stepped(values[2], far_step, v), near);
    const Phasors factor = product(stepped(near, by_z, w), phase);
    add_to(sums.factor, n, factor);
    if constexpr (kHasGradient) {
      const Phasors near_slope = stepped(slopes[0], less(slopes[1], slopes[0]), v);
      const Phasors far_slope = stepped(slopes[2], less(slopes[3], slopes[2]), v);
      const std::array by_q{scaled(stepped(near_slope, less(far_slope, near_slope), w), all(box.x)),
                            scaled(stepped(near_step, less(far_step, near_step), w), all(box.y)),
                            scaled(by_z, all(box.z))};
      HWY_UNROLL(3)
      for (int i = 0; i < 3; ++i) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        add_to(
            sums.torque[i], n,
            product(less(scaled(by_q[j], load(q_[k], n)), scaled(by_q[k], load(q_[j], n))), phase));
        add_to(sums.moment[i], n, scaled(factor, load(q_[i], n)));
      }
    }
  }

 private:
  alignas(64) std::array<BlockColumn, 3> q_, fractions_;
  alignas(64) std::array<std::array<float, 4 * kMateBlock>, 4> edges_;
};

template <bool kHasGradient>
HWY_INLINE void add_images(const MolecularTransform::Table& table,
                           std::span<const MoleculeImage> images, const VectorBlock& s,
                           MateSums& sums) {
  for (const MoleculeImage& image : images) {
    const Cells cells(table, image, s);
    for (size_t n = 0; n < kMateBlock; n += hn::Lanes(Floats())) {
      cells.add<kHasGradient>(n, table.box, unit_phasors(projected(s, n, image.position)), sums);
    }
  }
}

void add_factors(const MolecularTransform::Table& table, std::span<const MoleculeImage> images,
                 const VectorBlock& s, MateSums& sums) {
  add_images<false>(table, images, s, sums);
}

void add_gradients(const MolecularTransform::Table& table, std::span<const MoleculeImage> images,
                   const VectorBlock& s, MateSums& sums) {
  add_images<true>(table, images, s, sums);
}

void add_shifted_terms(std::span<const PhasorColumn> terms, std::span<const Vec3> positions,
                       const VectorBlock& s, PhasorColumn& sums) {
  for (size_t k = 0; k < terms.size(); ++k) {
    const Vec3 position = positions[k];
    for (size_t n = 0; n < kMateBlock; n += hn::Lanes(Floats())) {
      add_to(sums, n,
             product({load(terms[k].real, n), load(terms[k].imaginary, n)},
                     unit_phasors(projected(s, n, position))));
    }
  }
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(add_factors);
HWY_EXPORT(add_gradients);
HWY_EXPORT(add_shifted_terms);

void sum_mates(const MolecularTransform& transform, std::span<const MoleculeImage> images,
               const VectorBlock& vectors, MateSums& sums) {
  sums.factor = {};
  HWY_DYNAMIC_DISPATCH(add_factors)(transform.table(), images, vectors, sums);
}

void sum_mates_with_gradient(const MolecularTransform& transform,
                             std::span<const MoleculeImage> images, const VectorBlock& vectors,
                             MateSums& sums) {
  sums = {};
  HWY_DYNAMIC_DISPATCH(add_gradients)(transform.table(), images, vectors, sums);
}

void add_shifted(std::span<const PhasorColumn> terms, std::span<const Vec3> positions,
                 const VectorBlock& vectors, PhasorColumn& sums) {
  HWY_DYNAMIC_DISPATCH(add_shifted_terms)(terms, positions, vectors, sums);
}

}  // namespace harker
#endif
