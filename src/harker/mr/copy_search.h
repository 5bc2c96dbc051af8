// The search for one more copy, and the null that it must stand out from.
#pragma once

#include "harker/model/in_place.h"
#include "harker/mr/search_data.h"

namespace harker {

/// The z score from which a placement is believed. Wrong ones reach about 5, since the search keeps
/// the best of many orientations and the null takes them as they come.
inline constexpr double kClearZ = 7.5;

struct CopyRequest {
  std::span<const SpaceGroup> groups;
  std::span<const Part> placed;
  /// Its pose does not matter.
  Part part;
  /// One for each copy that is sought in the same orientation.
  std::vector<Vec3> offsets{Vec3()};
  /// How many orientations may be tried, and the gain for which the resolution is chosen.
  size_t orientations = 100;
  double expected_gain = 400;
  Accelerator* accelerator = nullptr;
};

struct Candidate {
  SpaceGroup group;
  std::vector<Part> parts;
  /// The log-likelihood gain that they add, and its z score.
  double gain = 0, z = 0;
  double clashing = 0;
};

struct CopySearch {
  /// The best first, in different orientations; empty if nothing can be packed.
  std::vector<Candidate> candidates;
  /// What random orientations gain, when they are placed and refined in the same way.
  NullScores null;
  double d_min = 0;

  double z() const { return candidates.empty() ? -HUGE_VAL : candidates.front().z; }
};

CopySearch search_copy(const SearchData& data, const CopyRequest& request);

}  // namespace harker
