// The search for one more copy: rotation function, translation function, packing test and
// rigid-body refinement.
// Placements are ranked by LLG and judged by TFZ = (LLG - mean) / standard deviation. The mean and
// the deviation are those of random orientations, each translated and refined like a real
// candidate. Phaser's TFZ has random translations as its null instead, so the two are alike in use
// and not in value. No RFZ is calculated: the rotation function only proposes orientations.
#pragma once

#include "harker/model/in_place.h"
#include "harker/mr/search_data.h"

namespace harker {

/// A placement with this TFZ is taken as solved. Wrong ones reach about 5, since the search keeps
/// the best of many orientations and the null takes them as they come.
inline constexpr double kClearTfz = 7.5;

/// The placements of a first copy that are listed, and refined if none is clear.
inline constexpr size_t kMaxCandidates = 6;

struct CopyRequest {
  std::span<const SpaceGroup> groups;
  std::span<const ModelCopy> placed;
  /// The component to search for, and its sigma-A. The pose is ignored.
  ModelCopy copy;
  /// The position of each copy that is sought, relative to the first: two entries for a tNCS pair.
  std::vector<Vec3> offsets{Vec3()};
  /// The number of the rotation function's peaks that may go on to the translation function.
  size_t orientations = 100;
  /// The resolution is chosen so that a right placement has this eLLG.
  double target_ellg = 400;
  /// The time grows with reflections times symmetry operations, and this bounds that product.
  size_t max_mates = 400'000;
  Accelerator* accelerator = nullptr;
};

struct CopyCandidate {
  SpaceGroup group;
  std::vector<ModelCopy> copies;
  /// The LLG that the new copies add to that of the placed ones, and its TFZ.
  double llg = 0, tfz = 0;
  double clash_fraction = 0;
  /// The Z score among random positions of this one orientation, which is Phaser's TFZ. It is set
  /// for the best few candidates, unless no position differs from another.
  double translation_z = kNotMeasured;
};

struct CopySearch {
  /// By descending LLG, one for each orientation and group; empty if none passes the packing test.
  std::vector<CopyCandidate> candidates;
  /// The LLGs of the random orientations.
  NullScores null;
  double d_min = 0;

  double tfz() const { return candidates.empty() ? -HUGE_VAL : candidates.front().tfz; }
};

CopySearch search_copy(const SearchData& data, const CopyRequest& request);

}  // namespace harker
