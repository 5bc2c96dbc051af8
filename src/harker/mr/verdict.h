#pragma once

#include "harker/model/model_fit.h"

namespace harker {

enum class Verdict : uint8_t { fits, doubtful, wrong };
inline constexpr std::array kVerdictNames{"fits", "doubtful", "wrong"};

/// Whether refinement might prove a placement right. It cannot rescue one that is like the null.
bool is_worth_refining(double tfz, const Agreement& placed);

/// Judges a model by its TFZ and by CC_free, the correlation of the refined model's normalised
/// amplitudes with those of the free reflections.
Verdict verdict_of(double tfz, const Agreement& refined);

}  // namespace harker
