#include "harker/mr/block_rice.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/mr/block_rice.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>
// Highway's own functions must come after both.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using V = hn::Vec<Floats>;

// Abramowitz and Stegun, 9.8.1 to 9.8.4. Below kSplit, I0(x) and I1(x) / x in (x / kSplit)^2;
// above, sqrt(x) exp(-x) times I0(x) and I1(x) in kSplit / x.
constexpr double kSplit = 3.75;
constexpr std::array kSmallI0{1.0,       3.5156229, 3.0899424, 1.2067492,
                              0.2659732, 0.0360768, 0.0045813};
constexpr std::array kSmallI1{0.5,        0.87890594, 0.51498869, 0.15084934,
                              0.02658733, 0.00301532, 0.00032411};
constexpr std::array kLargeI0{0.39894228,  0.01328592, 0.00225319,  -0.00157565, 0.00916281,
                              -0.02057706, 0.02635537, -0.01647633, 0.00392377};
constexpr std::array kLargeI1{0.39894228, -0.03988024, -0.00362018, 0.00163801, -0.01031555,
                              0.02282967, -0.02895312, 0.01787654,  -0.00420059};

HWY_INLINE V all(double value) { return hn::Set(Floats(), static_cast<float>(value)); }

template <size_t kTerms>
HWY_INLINE V polynomial(const std::array<double, kTerms>& coefficients, V x) {
  V sum = all(coefficients.back());
  HWY_UNROLL(8)
  for (size_t n = kTerms - 1; n > 0; --n) sum = hn::MulAdd(sum, x, all(coefficients[n - 1]));
  return sum;
}

// The integral over the phase, I0(x) or cosh(x / 2)^2, as factor exp(exponent); and the slope of
// its logarithm, which is the figure of merit.
struct PhaseIntegral {
  V factor, exponent, fom;
};

HWY_INLINE PhaseIntegral phase_integral(V x, hn::Mask<Floats> is_centric) {
  const auto is_small = hn::Lt(x, all(kSplit));
  const V low = hn::Mul(hn::Min(x, all(kSplit)), all(1 / kSplit)), squared = hn::Mul(low, low);
  const V inverse = hn::Div(all(kSplit), hn::Max(x, all(kSplit)));
  const V i0 =
      hn::IfThenElse(is_small, polynomial(kSmallI0, squared), polynomial(kLargeI0, inverse));
  const V i1 = hn::IfThenElse(is_small, hn::Mul(x, polynomial(kSmallI1, squared)),
                              polynomial(kLargeI1, inverse));
  const V acentric =
      hn::IfThenElse(is_small, i0, hn::Mul(i0, hn::Sqrt(hn::Mul(inverse, all(1 / kSplit)))));
  const V decay = hn::Exp(Floats(), hn::Neg(hn::Min(x, all(30)))), sum = hn::Add(all(1), decay);
  return {hn::IfThenElse(is_centric, hn::Mul(hn::Mul(sum, sum), all(0.25)), acentric),
          hn::IfThenZeroElse(hn::AndNot(is_centric, is_small), x),
          hn::Div(hn::IfThenElse(is_centric, hn::Sub(all(1), decay), i1),
                  hn::IfThenElse(is_centric, sum, i0))};
}

void evaluate_rice(const ObservedBlock& block, const PhasorColumn& factors,
                   const BlockColumn& variances, BlockRice& rice) {
  const Floats d;
  BlockColumn gains;
  for (size_t n = 0; n < kMateBlock; n += hn::Lanes(d)) {
    const V observed = hn::LoadU(d, &block.e_eff[n]), weight = hn::LoadU(d, &block.weight[n]);
    const V real = hn::LoadU(d, &factors.real[n]), imaginary = hn::LoadU(d, &factors.imaginary[n]);
    const V power = hn::MulAdd(real, real, hn::MulAdd(imaginary, imaginary, all(1e-12)));
    const V calculated = hn::Sqrt(power), inverse = hn::Div(all(1), hn::LoadU(d, &variances[n]));
    const V x = hn::Mul(hn::Mul(hn::Add(observed, observed), calculated), inverse);
    const V exponent = hn::Mul(hn::MulAdd(observed, observed, power), inverse);
    const PhaseIntegral integral = phase_integral(x, hn::Lt(weight, all(1)));
    const V gain = hn::Add(hn::Log(d, hn::Mul(integral.factor, inverse)),
                           hn::MulAdd(observed, observed, hn::Sub(integral.exponent, exponent)));
    const V scale = hn::Mul(weight, inverse);
    const V excess = hn::Sub(hn::Div(hn::Mul(integral.fom, observed), calculated), all(1));
    hn::StoreU(hn::Mul(weight, gain), d, &gains[n]);
    hn::StoreU(hn::Mul(hn::Add(scale, scale), excess), d, &rice.by_calculated[n]);
    hn::StoreU(hn::Mul(scale, hn::NegMulAdd(integral.fom, x, hn::Sub(exponent, all(1)))), d,
               &rice.by_variance[n]);
  }
  rice.gain = sum_of(gains);
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(evaluate_rice);

BlockRice::BlockRice(const ObservedBlock& observed, const PhasorColumn& calculated,
                     const BlockColumn& variance) {
  HWY_DYNAMIC_DISPATCH(evaluate_rice)(observed, calculated, variance, *this);
}

}  // namespace harker
#endif
