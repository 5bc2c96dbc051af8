// Keeps a model's local shape near its starting one, so that no dictionary is needed (Nicholls,
// Long and Murshudov 2012, Acta Cryst. D68, 404).
#pragma once

#include "harker/model/model.h"

namespace harker {

/// The parameters are four to a site: x, y, z, and the logarithm of B plus kBOffset.
class ShapeRestraints {
 public:
  static constexpr size_t kPerSite = 4;
  /// So that low B factors may differ by more than their ratio would allow.
  static constexpr double kBOffset = 10;

  explicit ShapeRestraints(std::span<const Atom> sites);

  const std::vector<double>& start() const { return start_; }
  /// Minus the logarithm of the prior; its gradient is added.
  double loss(std::span<const double> x, std::span<double> gradient) const;

  /// Divides the gradient by the restraints' curvature at x plus a diagonal, by conjugate
  /// gradients.
  void solve(std::span<const double> x, std::span<const double> diagonal,
             std::span<double> gradient) const;

  /// The r.m.s. change of the bonds' lengths.
  double bond_change(std::span<const double> x) const;

 private:
  struct Pair {
    uint32_t first, second;
    double length, weight, b_weight;
    /// Whether it gives way to a large change, as a torsion or a contact may.
    bool yields;
    /// Its weight, lessened as it gives way.
    double weight_at(double change) const;
  };
  /// The volume between three bonds from one site, which holds a plane flat and a hand as it is.
  struct Volume {
    std::array<uint32_t, 4> sites;
    double value;
  };
  struct Linearised;

  std::vector<double> start_;
  std::vector<Pair> pairs_;
  std::vector<Volume> volumes_;
};

}  // namespace harker
