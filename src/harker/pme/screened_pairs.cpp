#include "harker/pme/screened_pairs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/pme/screened_pairs.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

static bool sum_screened(std::span<const ScreenedCoulomb::Term> series, double cutoff,
                         const PairVectors& pairs, AtomSums& sums) {
  const hn::CappedTag<double, 8> d;
  const auto one = hn::Set(d, 1);
  const auto zero = hn::Zero(d);
  auto potential = zero, fx = zero, fy = zero, fz = zero;
  auto xx = zero, yy = zero, zz = zero, xy = zero, xz = zero, yz = zero;
  auto min_squared = one;
  for (size_t i = 0; i < pairs.count; i += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, pairs.x.data() + i);
    const auto y = hn::LoadU(d, pairs.y.data() + i);
    const auto z = hn::LoadU(d, pairs.z.data() + i);
    const auto squared = hn::MulAdd(x, x, hn::MulAdd(y, y, hn::Mul(z, z)));
    min_squared = hn::Min(min_squared, squared);

    // Clenshaw's recurrence.
    const auto t = hn::MulSub(squared, hn::Set(d, 2 / (cutoff * cutoff)), one);
    const auto twice = hn::Add(t, t);
    auto value = zero, value_before = zero, force_over_r = zero, force_before = zero;
    for (size_t n = series.size() - 1; n > 0; --n) {
      const auto next_value =
          hn::MulAdd(twice, value, hn::Sub(hn::Set(d, series[n].value), value_before));
      const auto next_force = hn::MulAdd(twice, force_over_r,
                                         hn::Sub(hn::Set(d, series[n].force_over_r), force_before));
      value_before = value;
      force_before = force_over_r;
      value = next_value;
      force_over_r = next_force;
    }
    value = hn::MulAdd(t, value, hn::Sub(hn::Set(d, series[0].value), value_before));
    force_over_r =
        hn::MulAdd(t, force_over_r, hn::Sub(hn::Set(d, series[0].force_over_r), force_before));

    const auto inverse = hn::IfThenZeroElse(hn::Lt(squared, hn::Set(d, kCoincidentSquared)),
                                            hn::Div(one, hn::Sqrt(squared)));
    const auto charge = hn::LoadU(d, pairs.weights.data() + i);
    potential = hn::MulAdd(charge, hn::Sub(inverse, value), potential);
    force_over_r = hn::Mul(charge, hn::MulSub(hn::Mul(inverse, inverse), inverse, force_over_r));
    const auto along_x = hn::Mul(force_over_r, x), along_y = hn::Mul(force_over_r, y),
               along_z = hn::Mul(force_over_r, z);
    fx = hn::Sub(fx, along_x);
    fy = hn::Sub(fy, along_y);
    fz = hn::Sub(fz, along_z);
    xx = hn::MulAdd(along_x, x, xx);
    yy = hn::MulAdd(along_y, y, yy);
    zz = hn::MulAdd(along_z, z, zz);
    xy = hn::MulAdd(along_x, y, xy);
    xz = hn::MulAdd(along_x, z, xz);
    yz = hn::MulAdd(along_y, z, yz);
  }
  const auto sum = [&](auto lanes) { return hn::GetLane(hn::SumOfLanes(d, lanes)); };
  sums = {sum(potential),
          {sum(fx), sum(fy), sum(fz)},
          {sum(xx), sum(yy), sum(zz), sum(xy), sum(xz), sum(yz)}};
  return is_coincident(hn::GetLane(hn::MinOfLanes(d, min_squared)));
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {
namespace {

// u = erf(r) / r and -u' / r. Near 0 the closed form cancels, so a Taylor series takes over.
ScreenedCoulomb::Term smooth_part(double squared) {
  const double height = self_potential(1);
  if (squared > 1) {
    const double value = std::erf(std::sqrt(squared)) / std::sqrt(squared);
    return {value, (value - height * std::exp(-squared)) / squared};
  }
  ScreenedCoulomb::Term sum{};
  double power = height;
  for (int n = 0; n < 24; ++n) {
    sum = {sum.value + power / (2 * n + 1), sum.force_over_r + 2 * power / (2 * n + 3)};
    power *= -squared / (n + 1);
  }
  return sum;
}

}  // namespace

HWY_EXPORT(sum_screened);

ScreenedCoulomb::ScreenedCoulomb(double alpha, double cutoff) : cutoff_(cutoff) {
  constexpr int kNodes = 64;
  series_.resize(kNodes);
  for (int node = 0; node < kNodes; ++node) {
    const double angle = kPi * (node + 0.5) / kNodes;
    const Term term = smooth_part(square(alpha * cutoff) * (std::cos(angle) + 1) / 2);
    for (int n = 0; n < kNodes; ++n) {
      const double weight = (n == 0 ? 1.0 : 2.0) / kNodes * std::cos(n * angle) * alpha;
      series_[n].value += weight * term.value;
      series_[n].force_over_r += weight * term.force_over_r * square(alpha);
    }
  }
  // Drops the terms that are far below the cut-off's own error, or at the level of rounding.
  const double negligible = alpha * std::max(1e-5 * std::erfc(alpha * cutoff), 4e-15);
  while (series_.size() > 2 && std::abs(series_.back().value) < negligible &&
         std::abs(series_.back().force_over_r) < negligible * square(alpha)) {
    series_.pop_back();
  }
}

bool ScreenedCoulomb::sum(PairVectors& pairs, AtomSums& sums) const {
  constexpr size_t kLanes = 8;
  std::fill_n(pairs.x.data() + pairs.count, kLanes, cutoff_);
  for (double* values : {pairs.y.data(), pairs.z.data(), pairs.weights.data()}) {
    std::fill_n(values + pairs.count, kLanes, 0);
  }
  return HWY_DYNAMIC_DISPATCH(sum_screened)(series_, cutoff_, pairs, sums);
}

}  // namespace harker
#endif
