// Restrains a model's local geometry to that of the starting model, so that no dictionary is needed
// (Nicholls, Long and Murshudov 2012, Acta Cryst. D68, 404).
#pragma once

#include "harker/model/model.h"

namespace harker {

/// The parameters are four to a site: x, y, z, and ln(B + kBOffset).
inline constexpr size_t kPerSite = 4;
/// The offset, in A^2, lets low B factors differ by more than their ratio alone would allow.
inline constexpr double kBOffset = 10;

class ShapeRestraints {
 public:
  explicit ShapeRestraints(std::span<const Atom> sites);

  const std::vector<double>& start() const { return start_; }
  /// Returns minus the logarithm of the prior, and adds its gradient to `gradient`.
  double loss(std::span<const double> x, std::span<double> gradient) const;

  /// Replaces the gradient g by the solution of (H + diagonal) y = g, where H is the restraints'
  /// Gauss-Newton matrix at x. H is large and sparse, so this is by conjugate gradients.
  void solve(std::span<const double> x, std::span<const double> diagonal,
             std::span<double> gradient) const;

  /// The r.m.s. change of the bonds' lengths.
  double bond_change(std::span<const double> x) const;

 private:
  struct Pair {
    uint32_t first, second;
    double length, weight, b_weight;
    /// A robust restraint gives way to a large change, as a torsion or a contact may.
    bool is_robust;
    /// The weight at this change of length, which falls as a robust restraint gives way.
    double weight_at(double change) const;
  };
  /// A chiral volume: that of three bonds from one site. It keeps planes flat and centres' hands.
  struct Volume {
    std::array<uint32_t, 4> sites;
    double value;
  };
  struct Linearised;

  std::vector<double> start_;
  std::vector<Pair> pairs_;
  /// The numbers of each site's pairs, one site after another, and where each site's begin.
  std::vector<uint32_t> site_pairs_;
  std::vector<size_t> site_starts_;
  std::vector<Volume> volumes_;
};

}  // namespace harker
