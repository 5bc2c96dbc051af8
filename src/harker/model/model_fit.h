#pragma once

#include "harker/model/agreement.h"
#include "harker/model/curvature.h"
#include "harker/model/model_scale.h"
#include "harker/model/sigma_a.h"
#include "harker/model/structure_factors.h"

namespace harker {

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
  std::vector<Curvature> curvatures(std::span<const Atom> atoms) const;

  /// R factors, correlations and the LLG, for the atoms of the last settle().
  Agreement agreement() const;
  const Observed& observed() const { return observed_; }
  /// F_model for those atoms, with the bulk solvent and on the data's scale.
  const std::vector<Complex>& factors() const { return factors_; }
  const std::vector<LikelihoodWeights>& weights() const { return weights_; }
  const ModelScale& scale() const { return scale_; }

 private:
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
