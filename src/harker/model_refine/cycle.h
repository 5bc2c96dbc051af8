// One cycle of restrained refinement: a few quasi-Newton steps on all parameters at once.
#pragma once

#include "harker/model_refine/displacements.h"
#include "harker/model_refine/occupancies.h"
#include "harker/model_refine/target.h"

namespace harker {

struct CycleOptions {
  AdpModel adp_model = AdpModel::isotropic;
  /// The factor on the geometric restraints, beside the log-likelihood.
  double geometry_weight = 1;
};

/// The function that a cycle minimises. The riding hydrogens' offsets, the list of contacts, the
/// NCS means and the sigmas of the ADP restraints are fixed when it is made. The parameters are
/// each atom's shift, then the ADPs, the TLS groups' parameters and the logarithms of the
/// occupancies.
class CycleFunction {
 public:
  /// The target must have been settled on with_hydrogens() of this model. All arguments must
  /// outlive the function.
  CycleFunction(const Model& model, const Topology& topology,
                std::span<const RidingHydrogen> hydrogens, std::span<const TlsGroup> tls,
                RefinementTarget& target, const CycleOptions& options);

  const std::vector<double>& start() const { return start_; }
  /// Returns -LLG plus the restraints, and adds its gradient.
  double evaluate(std::span<const double> x, std::span<double> gradient);
  /// Multiplies a gradient by the inverse of the restraints' Gauss-Newton matrix plus the
  /// likelihood's diagonal.
  void precondition(std::span<double> gradient) const;
  /// Sets the model's atoms and the groups to these parameters.
  void apply(std::span<const double> x, Model& model, std::span<TlsGroup> tls);

 private:
  struct TlsMember {
    uint32_t atom, group;
    std::array<Deviator, TlsGroup::kParameters> design;
  };
  void add_tls(const Model& model, std::span<const TlsGroup> tls);
  void set_curvatures(const std::vector<Curvature>& curvatures);
  void place(std::span<const double> x);
  void place_occupancies(std::span<const double> x);
  void add_adp_gradient(std::span<const AtomGradient> by_atom, std::span<const double> x,
                        std::span<double> gradient) const;
  double add_occupancy_gradient(std::span<const AtomGradient> by_atom, std::span<const double> x,
                                std::span<double> gradient) const;

  RefinementTarget& target_;
  CycleOptions options_;
  std::span<const RidingHydrogen> hydrogens_;
  std::vector<Vec3> origins_;
  /// The model's atoms and then their hydrogens, at the last parameters.
  std::vector<Atom> atoms_;
  Stereochemistry geometry_;
  std::vector<SpecialPosition> special_;
  std::vector<OccupancyGroup> occupancies_;
  std::vector<TlsMember> tls_members_;
  /// The number of ADPs for each atom, and where each kind of parameter begins.
  size_t stride_, first_adp_, first_tls_, first_occupancy_ = 0;
  std::vector<double> start_;
  SparseRows<Vec3> geometry_rows_;
  SparseRows<double> adp_rows_, tls_rows_;
  /// The likelihood's curvature: one for each atom's position, and then as the parameters go.
  std::vector<double> position_curvatures_, curvatures_;
  double tls_sigma_ = 1;
};

}  // namespace harker
