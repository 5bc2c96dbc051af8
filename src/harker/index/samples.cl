// The two searches of the known-cell indexer, with a thread to each sample.
#include "harker/index/sample_math.h"

// `samples` has all x, then all y, then all z.
HK_KERNEL void score_directions(uint32_t count, HK_GLOBAL const uint16_t* samples,
                                uint32_t term_count, HK_GLOBAL const DirectionTerms* terms,
                                HK_GLOBAL uint16_t* scores) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const uint32_t x = samples[i], y = samples[count + i], z = samples[2 * count + i];
  uint32_t score = 0;
  for (uint32_t n = 0; n < term_count; ++n) score += direction_reward(terms[n], x, y, z);
  scores[i] = (uint16_t)score;
}

// `samples` has all cosines, then all sines. An axis has the terms from its first to the next's.
HK_KERNEL void score_turns(uint32_t count, uint32_t turns, HK_GLOBAL const uint16_t* samples,
                           HK_GLOBAL const uint32_t* firsts, HK_GLOBAL const TurnTerms* terms,
                           HK_GLOBAL uint16_t* scores) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const uint32_t axis = i / turns, cosine = samples[i % turns], sine = samples[turns + i % turns];
  uint32_t score = 0;
  for (uint32_t n = firsts[axis]; n < firsts[axis + 1]; ++n) {
    score += turn_reward(terms[n], cosine, sine);
  }
  scores[i] = (uint16_t)score;
}
