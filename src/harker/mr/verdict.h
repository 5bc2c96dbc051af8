#pragma once

#include "harker/model/model_fit.h"

namespace harker {

enum class Verdict : uint8_t { fits, doubtful, wrong };
inline constexpr std::array kVerdictNames{"fits", "doubtful", "wrong"};

/// Whether refinement might show a placement to be right. It cannot rescue one that is like the
/// null.
bool is_worth_refining(double z, const Agreement& placed);

/// From how far the placement stands out from its null, and what the refined model predicts of the
/// free reflections.
Verdict verdict_of(double z, const Agreement& refined);

}  // namespace harker
