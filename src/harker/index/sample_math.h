// How the known-cell indexer scores a sample. A phase is a 16-bit fraction of a cycle, so that the
// whole cycles drop out as the products overflow, and every processor and device gets one score.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// A sample's components and a point's terms are multiplied by these, whose product is one cycle.
HK_INTEGER(kSampleUnit, 1024);
HK_INTEGER(kTermUnit, 64);
/// A point on a lattice plane adds 256 to the score, falling to 0 a quarter of a cycle away.
HK_INTEGER(kRewardReach, 16384);
HK_INTEGER(kRewardShift, 6);
/// With more points a score would overflow 16 bits.
HK_INTEGER(kMaxScoredPoints, 255);

/// A reciprocal point, times the length of the cell vector whose direction is sought.
HK_STRUCT(DirectionTerms) { uint16_t x, y, z, unused; };

/// A point's phase along a vector that turns about an axis.
HK_STRUCT(TurningPhase) { uint16_t fixed, by_cosine, by_sine; };
/// A point's phases along the two edges that turn, and its gap from the planes of the axis itself.
HK_STRUCT(TurnTerms) {
  TurningPhase second, third;
  uint16_t gap, unused;
};

/// A phase's distance from a whole cycle.
HK_FUNCTION uint32_t gap_of(uint32_t phase) {
  const uint32_t part = phase & 0xffff;
  return part < 0x8000 ? part : 0x10000 - part;
}

HK_FUNCTION uint32_t reward_of(uint32_t gap) {
  return gap < (uint32_t)kRewardReach ? ((uint32_t)kRewardReach - gap) >> kRewardShift : 0;
}

HK_FUNCTION uint32_t direction_reward(DirectionTerms t, uint32_t x, uint32_t y, uint32_t z) {
  return reward_of(gap_of(x * t.x + y * t.y + z * t.z));
}

HK_FUNCTION uint32_t turning_gap(TurningPhase p, uint32_t cosine, uint32_t sine) {
  return gap_of(p.fixed + cosine * p.by_cosine + sine * p.by_sine);
}

HK_FUNCTION uint32_t turn_reward(TurnTerms t, uint32_t cosine, uint32_t sine) {
  const uint32_t gap = max(turning_gap(t.second, cosine, sine), turning_gap(t.third, cosine, sine));
  return reward_of(max(gap, (uint32_t)t.gap));
}

HK_END
