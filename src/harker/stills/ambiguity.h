// Where a lattice has more symmetry than its crystals, each still is indexed in one of several ways
// (Brehm and Diederichs 2014, Acta Cryst. D70, 101).
#pragma once

#include <span>
#include <vector>

#include "harker/crystal/laue_group.h"

namespace harker {

/// An intensity, brought to a mean of 0 and a variance of 1 without its noise.
struct Telling {
  Miller hkl;
  /// The weight is 1 over the noise's variance.
  float value = 0, weight = 0;
};

/// From intensities over their mean at that resolution, with weights as for the result.
std::vector<Telling> standardised(std::vector<Telling> normalised);

class Ambiguity {
 public:
  /// The reference may be empty.
  Ambiguity(LaueGroup lattice, std::span<const std::vector<Telling>> crystals,
            std::span<const Telling> reference = {});

  struct Resolution {
    /// For each crystal, the rotation that brings its indices into line.
    std::vector<IntMatrix> rotations;
    /// The log-likelihood that each crystal gains from the others, summed.
    double gain = 0;
  };
  /// Each crystal takes, over and over, the indexing in which the others predict it best.
  Resolution resolve(const LaueGroup& laue) const;

  /// How well the others predict a crystal's intensities in its own indexing, and in the best of
  /// the rest: as slopes, on reflections that took no part in choosing the indexing.
  struct Contrast {
    double own = 0, rival = 0, error = 0;

    /// Whether the crystals clearly lack every rotation that is not in the group.
    bool is_clear() const { return rival < 0.7 * own && own - rival > 4 * error; }
  };
  Contrast contrast(const LaueGroup& laue) const;

 private:
  /// The reflection is, up to its sign, a rotation of its family's head.
  struct Member {
    uint32_t family = 0, rotation = 0;
    float value = 0, weight = 0;
  };
  class Sorter;

  LaueGroup lattice_;
  size_t families_ = 0;
  std::vector<std::vector<Member>> crystals_;
  std::vector<Member> reference_;
};

}  // namespace harker
