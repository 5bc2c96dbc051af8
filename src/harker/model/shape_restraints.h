// Restrains a model's local geometry to that of the starting model, so that no dictionary is needed
// (Nicholls, Long and Murshudov 2012, Acta Cryst. D68, 404).
#pragma once

#include <functional>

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

  /// A function that replaces a gradient g by the solution of (H + diagonal) y = g, where H is the
  /// restraints' Gauss-Newton matrix at x. H is large and sparse, so it uses conjugate gradients.
  std::function<void(std::span<double>)> solver(std::span<const double> x,
                                                std::span<const double> diagonal) const;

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
  /// The restraints of one kind that each site is in.
  struct Memberships {
    /// Takes the number of restraints, and the site at each of a restraint's places.
    template <size_t kPlaces, class SitesOf>
    static Memberships of(size_t sites, size_t restraints, const SitesOf& sites_of);
    std::span<const uint32_t> of_site(size_t n) const {
      return std::span(places).subspan(starts[n], starts[n + 1] - starts[n]);
    }

    /// A restraint's number times its count of places, plus the site's place; site after site.
    std::vector<uint32_t> places;
    std::vector<size_t> starts;
  };
  struct Linearised;

  std::vector<double> start_;
  std::vector<Pair> pairs_;
  std::vector<Volume> volumes_;
  Memberships in_pairs_, in_volumes_;
};

}  // namespace harker
