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
  /// The working reflections' log-likelihood gain.
  double llg = 0;
  /// Of the normalised amplitudes.
  double cc_work = kNotMeasured, cc_free = kNotMeasured;
  double k_solvent = kNotMeasured, b_solvent = kNotMeasured, solvent_fraction = kNotMeasured;
};

/// A model against data. Free reflections get structure factors, and take part in nothing else.
class ModelFit {
 public:
  enum class Solvent : uint8_t { none, flat };
  ModelFit(Observed observed, const Scattering& scattering, Solvent solvent);

  /// Fits the solvent, the scale and sigma-A to these atoms.
  void settle(std::span<const Atom> atoms);
  /// Minus the log-likelihood gain of other atoms, with those three as they were settled.
  double loss(std::span<const Atom> atoms, std::vector<AtomGradient>& gradients);
  /// The loss's mean second derivatives by one coordinate of each atom, and by its B.
  struct Curvature {
    double position = 0, b = 0;
  };
  std::vector<Curvature> curvatures(std::span<const Atom> atoms) const;

  /// These are of the settled atoms.
  Agreement agreement() const;
  const Observed& observed() const { return observed_; }
  /// With the solvent, on the data's scale.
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
  /// A factor is the atoms' times the first, plus the second.
  std::vector<double> scales_;
  std::vector<Complex> solvent_factors_, factors_;
  std::vector<LikelihoodWeights> weights_;
};

}  // namespace harker
