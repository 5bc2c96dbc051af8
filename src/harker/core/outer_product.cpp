#include "harker/core/outer_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/core/outer_product.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Parameters come in runs, so a vector takes a few columns at once, through all the rows below.
static void add_by_columns(std::span<const Term> row, double weight, size_t size, double* matrix) {
  const hn::CappedTag<double, kOuterProductPadding> d;
  const auto lanes = static_cast<int>(hn::Lanes(d));
  for (size_t next = 0; next < row.size();) {
    const std::span<const Term> below = row.subspan(next);
    const int first = row[next].parameter;
    // Values that were stored one by one could not be loaded as a vector without a stall.
    auto columns = hn::Zero(d);
    for (; next < row.size() && row[next].parameter < first + lanes; ++next) {
      const auto is_own = hn::Eq(hn::Iota(d, 0), hn::Set(d, row[next].parameter - first));
      columns = hn::IfThenElse(is_own, hn::Set(d, row[next].value), columns);
    }
    for (const Term& term : below) {
      double* const at = matrix + term.parameter * size + first;
      hn::StoreU(hn::Add(hn::LoadU(d, at), hn::Mul(hn::Set(d, weight * term.value), columns)), d,
                 at);
    }
  }
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(add_by_columns);

void add_outer_product(std::span<const Term> row, double weight, size_t size, double* matrix) {
  HWY_DYNAMIC_DISPATCH(add_by_columns)(row, weight, size, matrix);
}

}  // namespace harker
#endif
