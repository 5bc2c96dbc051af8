#pragma once

#include <cstdint>

#include "harker/core/vector.h"

namespace harker {

/// SplitMix64 (Steele, Lea and Flood 2014). The standard library's distributions differ between
/// vendors; these give one sequence everywhere.
class Random {
 public:
  /// Each stream of a seed is a sequence of its own: give one to each frame or reflection.
  explicit Random(uint64_t seed, uint64_t stream = 0) : state_(mix(mix(seed) + stream)) {}

  uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }
  /// A uniform deviate between 0 and 1, both excluded.
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  double normal();
  double exponential() { return -std::log(uniform()); }
  /// A Poisson deviate: exact up to a mean of 500, and by the normal approximation above.
  int poisson(double mean);
  Vec3 normal_vector() { return {normal(), normal(), normal()}; }
  /// A rotation drawn uniformly from all rotations.
  Mat3 orientation();

 private:
  static uint64_t mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t state_;
};

}  // namespace harker
