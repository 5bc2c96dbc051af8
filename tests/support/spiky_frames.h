#pragma once

#include "support/models.h"

namespace harker::test {

/// Frames of Poisson background, with spikes of every height and some markers of bad pixels.
inline PaintedFrames spiky_frames(int width, int height, double background, uint32_t gain,
                                  uint32_t pedestal, bool is_wide) {
  const auto paint = [=](int, int, int, Random& random) {
    const double luck = random.uniform();
    const double spike = luck < 0.01 ? std::exp(random.uniform(0, is_wide ? 16 : 7)) : 0;
    const uint32_t counts = pedestal + gain * random.poisson(background + spike);
    return luck > 0.995 ? UINT32_MAX : std::min(counts, is_wide ? counts : 65000);
  };
  return {width, height, paint, is_wide};
}

}  // namespace harker::test
