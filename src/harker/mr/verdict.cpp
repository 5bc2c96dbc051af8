#include "harker/mr/verdict.h"

#include "harker/mr/rivals.h"

namespace harker {

bool is_worth_refining(const MrSolution& solution, const Agreement& placed) {
  // Either sign will do: a TFZ at the top of what wrong placements reach, or an R factor well under
  // the 0.59 of a random acentric model.
  constexpr double kMinTfz = 4.5, kMaxRWork = 0.45;
  return solution.tfz >= kMinTfz || solution.refined_z >= kClearRefinedZ ||
         placed.overall.r_work < kMaxRWork;
}

// CC_free decides, since it is zero for any wrong model, while twinning lowers a wrong model's R.
Verdict verdict_of(const MrSolution& solution, const Agreement& refined) {
  const double tfz = solution.tfz;
  // The higher the TFZ, the lower the CC_free that confirms it: a small part of the crystal
  // predicts little, however surely it is placed.
  constexpr double kCcAlone = 0.6, kCcWithClearTfz = 0.35, kCcWithTwiceClearTfz = 0.2;
  // A clear TFZ is also confirmed by the R factor of a nearly finished model.
  constexpr double kRWorkWithClearTfz = 0.3;
  // Without a clear TFZ, this CC_free is too high to dismiss and too low to trust.
  constexpr double kDoubtfulCc = 0.3;
  // A CC_free counts only if it is four standard errors above zero.
  const double error = 1 / std::sqrt(static_cast<double>(refined.overall.free));
  const auto predicts = [&](double correlation) {
    return refined.cc_free > correlation && refined.cc_free > 4 * error;
  };
  if (tfz >= 2 * kClearTfz && predicts(kCcWithTwiceClearTfz)) return Verdict::fits;
  if (predicts(kCcAlone) || (tfz >= kClearTfz && (predicts(kCcWithClearTfz) ||
                                                  refined.overall.r_work < kRWorkWithClearTfz))) {
    return Verdict::fits;
  }
  return tfz >= kClearTfz || solution.refined_z >= kClearRefinedZ || predicts(kDoubtfulCc)
             ? Verdict::doubtful
             : Verdict::wrong;
}

}  // namespace harker
