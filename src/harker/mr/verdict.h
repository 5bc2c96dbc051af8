#pragma once

#include "harker/mr/asu_search.h"

namespace harker {

enum class Verdict : uint8_t { fits, doubtful, wrong };
inline constexpr std::array kVerdictNames{"fits", "doubtful", "wrong"};

/// Whether refinement might prove a placement right. It cannot rescue one that is like the null.
bool is_worth_refining(const MrSolution& solution, const Agreement& placed);

/// Judges a model by its TFZ and by CC_free, the correlation of the refined model's normalised
/// amplitudes with those of the free reflections. A placement that only refinement singled out is
/// doubtful.
Verdict verdict_of(const MrSolution& solution, const Agreement& refined);

}  // namespace harker
