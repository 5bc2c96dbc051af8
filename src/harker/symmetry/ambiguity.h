// The indexing ambiguity of many crystals with few reflections each, scored by likelihood. See
// indexing_solver.h for the search.
#pragma once

#include <span>
#include <vector>

#include "harker/crystal/laue_group.h"

namespace harker {

/// An intensity on a scale where the true values have a mean of 0 and a variance of 1.
struct NormalisedIntensity {
  Miller hkl;
  /// The weight is 1 / sigma^2 on that scale.
  float value = 0, weight = 0;
};

/// Takes one crystal's values from E^2 = I / <I> to that scale, by way of asinh(E^2), which is
/// closer to normal. The weights must be on the new scale already.
std::vector<NormalisedIntensity> standardised(std::vector<NormalisedIntensity> intensities);

class IndexingAmbiguity {
 public:
  /// All indices are in the lattice's basis. A reference, if there is one, keeps its indexing.
  IndexingAmbiguity(LaueGroup lattice, std::span<const std::vector<NormalisedIntensity>> crystals,
                    std::span<const NormalisedIntensity> reference = {});

  /// A thorough search also starts from the result of soft choices. It takes several times as long,
  /// and needs fewer crystals where there are many indexings.
  enum class Effort : uint8_t { usual, thorough };

  struct Reindexing {
    /// The reindexing operator for each crystal.
    std::vector<IntMatrix> rotations;
    /// The log-likelihood gain of each crystal from knowing the others, summed over crystals.
    double gain = 0;
  };
  /// Brings the crystals into one indexing, given their Laue group.
  Reindexing resolve(const LaueGroup& laue, Effort effort = Effort::usual) const;

  /// The regression of each crystal's intensities on the mean of the others, over reflections that
  /// took no part in choosing the indexing.
  struct CrossValidation {
    /// The slope in the chosen indexing, that in the best other one, and their difference's sigma.
    double own = 0, rival = 0, error = 0;

    /// Whether the crystals clearly lack every rotation that is not in the Laue group.
    bool is_clear() const {
      // The gap must be large as well as significant, since its sigma omits systematic errors.
      constexpr double kMaxRivalRatio = 0.7, kMinSigmas = 4;
      return rival < kMaxRivalRatio * own && own - rival > kMinSigmas * error;
    }
  };
  /// Resolves the ambiguity on half of the reflections, and tests the result on the other half.
  CrossValidation cross_validate(const LaueGroup& laue, Effort effort = Effort::usual) const;

  /// The covariance of different crystals' intensities that the lattice's symmetry relates, with
  /// its standard error. Whatever the indexing, it is near 1 over the number of indexings.
  std::pair<double, double> lattice_agreement() const;

 private:
  /// A general reflection, by the number of its orbit under the lattice's symmetry and its
  /// LaueGroup::OrbitPlace::rotation.
  struct Member {
    uint32_t orbit = 0, rotation = 0;
    float value = 0, weight = 0;
  };
  class Merge;

  size_t start_count() const;
  /// The best of several starts.
  Merge solved(const LaueGroup& laue, bool has_free_set, Effort effort) const;

  LaueGroup lattice_;
  size_t orbits_ = 0;
  std::vector<std::vector<Member>> crystals_;
  std::vector<Member> reference_;
};

}  // namespace harker
