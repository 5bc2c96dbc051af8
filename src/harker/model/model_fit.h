#pragma once

#include "harker/model/model_scale.h"
#include "harker/model/sigma_a.h"
#include "harker/model/structure_factors.h"

namespace harker {

struct RFactors {
  double d_max = 0, d_min = 0;
  size_t working = 0, free = 0;
  double r_work = kNotMeasured, r_free = kNotMeasured;
};

struct Agreement {
  RFactors overall;
  std::vector<RFactors> shells;
  /// The log-likelihood gain of the working set.
  double llg = 0;
  /// The correlations of the observed and calculated normalised amplitudes.
  double cc_work = kNotMeasured, cc_free = kNotMeasured;
  double k_solvent = kNotMeasured, b_solvent = kNotMeasured, solvent_fraction = kNotMeasured;
};

/// Compares a model with data: F_model = k (F_atoms + F_solvent), and its likelihood. The test set
/// gets structure factors, and takes part in no fit.
class ModelFit {
 public:
  enum class Solvent : uint8_t { none, flat };
  ModelFit(Observed observed, const Scattering& scattering, Solvent solvent);

  /// Calculates these atoms' structure factors, and fits the bulk solvent, the scale and sigma-A.
  void settle(std::span<const Atom> atoms);
  /// The refinement target, -LLG, of moved atoms, with the solvent, scale and sigma-A held.
  double loss(std::span<const Atom> atoms, std::vector<AtomGradient>& gradients);
  /// The target's expected second derivatives by one coordinate of an atom, and by its B.
  struct Curvature {
    double position = 0, b_iso = 0;
  };
  std::vector<Curvature> curvatures(std::span<const Atom> atoms) const;

  /// R factors, correlations and the LLG, for the atoms of the last update_scales().
  Agreement agreement() const;
  const Observed& observed() const { return observed_; }
  /// F_model for those atoms, with the bulk solvent and on the data's scale.
  const std::vector<Complex>& factors() const { return factors_; }
  const std::vector<LikelihoodWeights>& weights() const { return weights_; }
  const ModelScale& scale() const { return scale_; }

 private:
  RFactors r_factors(size_t begin, size_t end) const;

  Observed observed_;
  std::vector<Vec3> vectors_;
  Probe probe_;
  Solvent solvent_;
  StructureFactors calculator_;
  ModelScale scale_;
  double solvent_fraction_ = kNotMeasured;
  /// F_model = scales_ F_atoms + solvent_factors_.
  std::vector<double> scales_;
  std::vector<Complex> solvent_factors_, factors_;
  std::vector<LikelihoodWeights> weights_;
};

}  // namespace harker
