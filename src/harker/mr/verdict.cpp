#include "harker/mr/verdict.h"

#include "harker/mr/copy_search.h"

namespace harker {

bool is_worth_refining(double z, const Agreement& placed) {
  return z >= 4.5 || placed.overall.r_work < 0.45;
}

// The correlation, unlike R, is zero for a wrong model of a twin too.
Verdict verdict_of(double z, const Agreement& refined) {
  const double error = 1 / std::sqrt(static_cast<double>(refined.overall.free));
  const auto predicts = [&](double correlation) {
    return refined.cc_free > correlation && refined.cc_free > 4 * error;
  };
  // A small part of the crystal predicts little, however surely it is placed.
  if (z >= 2 * kClearZ && predicts(0.2)) return Verdict::fits;
  if (predicts(0.6) || (z >= kClearZ && (predicts(0.35) || refined.overall.r_work < 0.3))) {
    return Verdict::fits;
  }
  return z >= kClearZ || predicts(0.3) ? Verdict::doubtful : Verdict::wrong;
}

}  // namespace harker
