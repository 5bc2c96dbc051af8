#include "harker/pme/mesh_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/pme/mesh_loops.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
// The order matters here too.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Real>
size_t locate(const MeshSetup<Real>& setup, const MeshCell& cell, size_t row_length,
              const Real* positions, const Real* charges, std::span<MeshAtom<Real>> atoms) {
  std::array<Real, 9> m{};
  for (int n = 0; n < 9; ++n) m[n] = static_cast<Real>(cell.reciprocal.rows[n / 3][n % 3]);
  const FftShape shape = setup.shape;
  const int order = setup.order;
  for (size_t i = 0; i < atoms.size(); ++i) {
    const Real* r = positions + 3 * i;
    const auto along = [&](int a) {
      return m[3 * a] * r[0] + m[3 * a + 1] * r[1] + m[3 * a + 2] * r[2];
    };
    const Real a = along(0), b = along(1), c = along(2);
    if (!is_valid_fraction(a, b, c) || !is_valid_charge(charges[i])) return i;
    MeshAtom<Real>& atom = atoms[i];
    atom.charge = charges[i];
    atom.offset = first_grid_point(a, shape.x, order, atom.frac.data()) +
                  first_grid_point(b, shape.y, order, &atom.frac[1]) * static_cast<int>(row_length);
    atom.plane = first_grid_point(c, shape.z, order, &atom.frac[2]);
  }
  return atoms.size();
}

// B-splines of one order. An atom's weights along an axis lie across the lanes of a vector.
template <class Real, int kOrder>
struct Splines {
  static constexpr size_t kWidth = spline_width(kOrder);
  using Tag = hn::CappedTag<Real, kWidth>;
  using Weights = std::array<Real, kWidth>;

  template <int kTerms>
  static HWY_INLINE hn::Vec<Tag> polynomial(const Real* table, Real frac, size_t lane) {
    const Tag d;
    auto sum = hn::LoadU(d, table + (kTerms - 1) * kMaxOrder + lane);
    for (int p = kTerms - 2; p >= 0; --p) {
      sum = hn::MulAdd(sum, hn::Set(d, frac), hn::LoadU(d, table + p * kMaxOrder + lane));
    }
    return sum;
  }
  static HWY_INLINE hn::Vec<Tag> weights(const Real* table, Real frac, size_t lane) {
    return polynomial<kOrder>(table, frac, lane);
  }
  static HWY_INLINE hn::Vec<Tag> slopes(const Real* table, Real frac, size_t lane) {
    return polynomial<kOrder - 1>(table + kMaxOrder * kMaxOrder, frac, lane);
  }

  static void spread(const Real* HWY_RESTRICT table, std::span<const MeshAtom<Real>> atoms,
                     int from, int to, PaddedGrid<Real> planes) {
    const Tag d;
    for (const MeshAtom<Real>& atom : atoms) {
      Weights y, z;
      for (size_t lane = 0; lane < kOrder; lane += hn::Lanes(d)) {
        hn::StoreU(weights(table, atom.frac[1], lane), d, &y[lane]);
        hn::StoreU(weights(table, atom.frac[2], lane), d, &z[lane]);
      }
      for (size_t lane = 0; lane < kOrder; lane += hn::Lanes(d)) {
        const auto x = hn::Mul(weights(table, atom.frac[0], lane), hn::Set(d, atom.charge));
        Real* plane = planes.data + atom.offset + lane;
        for (int k = from; k < to; ++k, plane += planes.plane_size) {
          const auto xz = hn::Mul(x, hn::Set(d, z[k]));
          HWY_UNROLL(8)
          for (int j = 0; j < kOrder; ++j) {
            Real* row = plane + j * planes.row_length;
            hn::StoreU(hn::MulAdd(xz, hn::Set(d, y[j]), hn::LoadU(d, row)), d, row);
          }
        }
      }
    }
  }

  static void gather(const Real* HWY_RESTRICT table, std::span<const MeshAtom<Real>> atoms,
                     int plane_count, PaddedGrid<Real> grid,
                     GatheredField<Real>* HWY_RESTRICT gathered) {
    if (atoms.empty()) return;
    const Tag d;
    std::array<const Real*, kOrder> planes{};
    for (int k = 0; k < kOrder; ++k) {
      planes[k] = grid.data + (atoms.front().plane + k) % plane_count * grid.plane_size;
    }
    for (const MeshAtom<Real>& atom : atoms) {
      Weights y, z, y_slope, z_slope;
      for (size_t lane = 0; lane < kOrder; lane += hn::Lanes(d)) {
        hn::StoreU(weights(table, atom.frac[1], lane), d, &y[lane]);
        hn::StoreU(weights(table, atom.frac[2], lane), d, &z[lane]);
        hn::StoreU(slopes(table, atom.frac[1], lane), d, &y_slope[lane]);
        hn::StoreU(slopes(table, atom.frac[2], lane), d, &z_slope[lane]);
      }
      auto along_x = hn::Zero(d), along_y = hn::Zero(d), along_z = hn::Zero(d),
           potential = hn::Zero(d);
      for (size_t lane = 0; lane < kOrder; lane += hn::Lanes(d)) {
        auto value = hn::Zero(d), by_y = hn::Zero(d), by_z = hn::Zero(d);
        HWY_UNROLL(8)
        for (int k = 0; k < kOrder; ++k) {
          auto in_plane = hn::Zero(d), in_plane_by_y = hn::Zero(d);
          HWY_UNROLL(8)
          for (int j = 0; j < kOrder; ++j) {
            const auto row = hn::LoadU(d, planes[k] + atom.offset + j * grid.row_length + lane);
            in_plane = hn::MulAdd(row, hn::Set(d, y[j]), in_plane);
            in_plane_by_y = hn::MulAdd(row, hn::Set(d, y_slope[j]), in_plane_by_y);
          }
          value = hn::MulAdd(in_plane, hn::Set(d, z[k]), value);
          by_y = hn::MulAdd(in_plane_by_y, hn::Set(d, z[k]), by_y);
          by_z = hn::MulAdd(in_plane, hn::Set(d, z_slope[k]), by_z);
        }
        const auto x = weights(table, atom.frac[0], lane);
        along_x = hn::MulAdd(value, slopes(table, atom.frac[0], lane), along_x);
        along_y = hn::MulAdd(by_y, x, along_y);
        along_z = hn::MulAdd(by_z, x, along_z);
        potential = hn::MulAdd(value, x, potential);
      }
      *gathered++ = {
          hn::GetLane(hn::SumOfLanes(d, along_x)), hn::GetLane(hn::SumOfLanes(d, along_y)),
          hn::GetLane(hn::SumOfLanes(d, along_z)), hn::GetLane(hn::SumOfLanes(d, potential))};
    }
  }
};

// Applies the influence function (see mesh_math.h) to rows along x. A term's real and imaginary
// parts take one lane each, and a row's padding has no weight.
template <class Real>
class SlabSolver {
 public:
  SlabSolver(const MeshSetup<Real>& setup, const MeshCell& cell, size_t row_length)
      : setup_(setup),
        cell_(cell),
        frequencies_(row_length),
        factors_(row_length),
        multiplicities_(row_length) {
    for (int i = 0; i < 2 * (setup.shape.x / 2 + 1); ++i) {
      const int term = i / 2;
      frequencies_[i] = static_cast<Real>(term);
      factors_[i] =
          static_cast<Real>(setup.deconvolution[0][term] * kCoulomb / (kPi * cell.volume));
      // A term also stands for its complex conjugate, except in the plane x = 0, which holds both.
      multiplicities_[i] = term == 0 ? 0.5 : 1;
    }
  }

  void solve_row(Real* row, int y, int z, PackedTotals* totals) const {
    const Tag d;
    const Vec3 start = cell_.reciprocal.rows[1] * frequency_of(y, setup_.shape.y) +
                       cell_.reciprocal.rows[2] * frequency_of(z, setup_.shape.z);
    const Vec3& step = cell_.reciprocal.rows[0];
    const auto all = [&](double value) { return hn::Set(d, static_cast<Real>(value)); };
    const auto row_factor = all(setup_.deconvolution[1][y] * setup_.deconvolution[2][z]);
    // m = start + h step along the row, so the virial needs only the moments of h^0, h^1 and h^2.
    auto energy = hn::Zero(d), strain0 = hn::Zero(d), strain1 = hn::Zero(d), strain2 = hn::Zero(d);
    for (size_t i = 0; i < frequencies_.size(); i += hn::Lanes(d)) {
      const auto frequency = hn::LoadU(d, &frequencies_[i]);
      const auto kx = hn::MulAdd(frequency, all(step.x), all(start.x));
      const auto ky = hn::MulAdd(frequency, all(step.y), all(start.y));
      const auto kz = hn::MulAdd(frequency, all(step.z), all(start.z));
      const auto squared = hn::MulAdd(kx, kx, hn::MulAdd(ky, ky, hn::Mul(kz, kz)));
      const auto exponent = hn::Mul(squared, all(-setup_.decay));
      const auto counts =
          hn::And(hn::Gt(exponent, all(kMinExponent)), hn::Gt(squared, hn::Zero(d)));
      const auto inverse = hn::IfThenElseZero(counts, hn::Div(all(1), squared));
      const auto influence =
          hn::Mul(hn::Mul(hn::Exp(d, hn::Max(exponent, all(kMinExponent))), inverse),
                  hn::Mul(hn::LoadU(d, &factors_[i]), row_factor));
      const auto term = hn::LoadU(d, row + i);
      const auto solved = hn::Mul(term, influence);
      hn::StoreU(solved, d, row + i);
      if (totals == nullptr) continue;
      const auto own = hn::Mul(hn::Mul(solved, term), hn::LoadU(d, &multiplicities_[i]));
      const auto strain = hn::Mul(own, hn::Add(inverse, all(setup_.decay)));
      energy = hn::Add(energy, own);
      strain0 = hn::Add(strain0, strain);
      strain1 = hn::MulAdd(strain, frequency, strain1);
      strain2 = hn::MulAdd(hn::Mul(strain, frequency), frequency, strain2);
    }
    if (totals == nullptr) return;
    const auto sum = [&](auto lanes) -> double { return hn::GetLane(hn::SumOfLanes(d, lanes)); };
    const Mat3 virial =
        Mat3::identity() * sum(energy) - (outer(start, start) * sum(strain0) +
                                          (outer(start, step) + outer(step, start)) * sum(strain1) +
                                          outer(step, step) * sum(strain2)) *
                                             2;
    const auto& [top, middle, bottom] = virial.rows;
    *totals += {{sum(energy), top.x, middle.y, bottom.z, top.y, top.z, middle.z}};
  }

 private:
  // Rows are padded to 64 bytes, so no vector may be wider.
  using Tag = hn::CappedTag<Real, 64 / sizeof(Real)>;

  const MeshSetup<Real>& setup_;
  const MeshCell& cell_;
  std::vector<Real> frequencies_, factors_, multiplicities_;
};

template <class Real>
void solve(const MeshSetup<Real>& setup, const MeshCell& cell, FftGrid<Real>& grid, int y,
           PackedTotals* totals) {
  const double net_charge = y == 0 ? grid.row(0, 0)[0] : 0;
  const double background = setup.background / cell.volume * net_charge;
  if (totals != nullptr) {
    *totals = {};
    std::fill_n(totals->begin(), 4, background * net_charge / 2);
  }
  const SlabSolver solver(setup, cell, grid.row_length());
  for (int z = 0; z < setup.shape.z; ++z) solver.solve_row(grid.row(y, z), y, z, totals);
  if (y == 0) grid.row(0, 0)[0] = static_cast<Real>(background);
}

template <class Real, int kOrder = kMinOrder>
MeshLoops<Real> loops_for(int order) {
  if constexpr (kOrder < kMaxOrder) {
    if (order > kOrder) return loops_for<Real, kOrder + 1>(order);
  }
  return {locate<Real>, Splines<Real, kOrder>::spread, Splines<Real, kOrder>::gather, solve<Real>};
}

MeshLoops<float> single_loops(int order) { return loops_for<float>(order); }
MeshLoops<double> double_loops(int order) { return loops_for<double>(order); }

}  // namespace

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(single_loops);
HWY_EXPORT(double_loops);

template <>
MeshLoops<float> MeshLoops<float>::for_order(int order) {
  return HWY_DYNAMIC_DISPATCH(single_loops)(order);
}

template <>
MeshLoops<double> MeshLoops<double>::for_order(int order) {
  return HWY_DYNAMIC_DISPATCH(double_loops)(order);
}

}  // namespace harker
#endif
