#pragma once

#include "harker/mr/mate_loops.h"

namespace harker {

/// What Rice's distribution needs of a block of observations. Unused places are zero.
struct ObservedBlock {
  BlockColumn e_eff;
  /// 1 for an acentric reflection, and 1/2 for a centric one.
  BlockColumn weight;
};

/// The figures of model/rice.h for a block of reflections, in single precision.
struct BlockRice {
  /// `calculated` is sigma-A E_calc, and `variance` is positive.
  BlockRice(const ObservedBlock& observed, const PhasorColumn& calculated,
            const BlockColumn& variance);

  double gain = 0;
  /// The LLG's derivative by the calculated amplitude, over that amplitude.
  BlockColumn by_calculated;
  BlockColumn by_variance;
};

}  // namespace harker
