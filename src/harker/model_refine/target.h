// The likelihood target of restrained refinement. Unlike ModelFit, which is made to rank rough
// models quickly, it works on intensities, and allows for twinning and dispersion.
#pragma once

#include "harker/model/maps.h"
#include "harker/model/solvent.h"
#include "harker/model_refine/twin.h"

namespace harker {

struct TargetOptions {
  Scattering scattering;
  /// In angstroms, for f' and f''; 0 if it is not known.
  double wavelength = 0;
  /// Whether the rows' intensities were measured, and are not the squares of amplitudes.
  bool has_intensities = false;
  bool allows_twin = true;
};

/// F_model = k (F_atoms + F_solvent), and the true F is Gaussian about D F_model. Free reflections,
/// and in a twin their mates, get structure factors but take part in no fit.
class RefinementTarget {
 public:
  RefinementTarget(Observed observed, const TargetOptions& options);

  /// Calculates these atoms' structure factors, and fits the bulk solvent, the scale, the twin
  /// fractions, D and the variance that the model leaves.
  void settle(std::span<const Atom> atoms);
  /// -LLG of moved atoms, with all that settle() fits held.
  double loss(std::span<const Atom> atoms, std::vector<AtomGradient>& gradients);
  std::vector<Curvature> curvatures(std::span<const Atom> atoms) const;

  /// These are for the atoms of the last settle().
  Agreement agreement() const;
  enum class Reflections : uint8_t { all, working };
  /// For `working`, the free reflections take the model's values.
  MapCoefficients map_coefficients(Reflections used) const;

  const Observed& observed() const { return observed_; }
  const TargetOptions& options() const { return options_; }
  const ModelScale& scale() const { return scale_; }
  const Twin& twin() const { return twin_; }
  /// D k, and the bulk solvent's part of D F_model, for one row.
  struct Parts {
    double scale;
    Complex solvent;
  };
  Parts parts(size_t i) const {
    return {likelihoods_[i].d * scales_[i], likelihoods_[i].d * solvent_factors_[i]};
  }

 private:
  // One row's likelihood, in units of the square root of its Wilson intensity.
  struct Likelihood {
    double normaliser = 0;
    /// The effective amplitude, and the variance that its measurement adds.
    double observed = 0, noise = 0;
    /// Luzzati's D, and the variance of the true E about D E_model.
    double d = 1, variance = 0.3;
    /// The variance that is added to an outlier's.
    double leniency = 0;

    double total() const { return variance + noise + leniency; }
  };
  Rice rice(size_t i, double amplitude) const;
  const std::vector<Complex>& atom_factors(std::span<const Atom> atoms);
  void find_dispersion(std::span<const Atom> atoms);
  void update_mask(std::span<const Atom> atoms);
  void fit_scale();
  void set_observation(size_t i, const Measured& intensity);
  void update_twin();
  void fit_errors();
  Complex expected_difference(size_t i) const;

  Observed observed_;
  TargetOptions options_;
  Twin twin_;
  /// The observed rows and then a twin's unmeasured mates, with one domain's amplitudes. Those that
  /// are kept out of the fit are marked free.
  Observed fitted_;
  std::vector<Vec3> vectors_;
  StructureFactors calculator_;
  std::vector<Atom> calculated_atoms_;
  std::vector<Complex> atom_factors_;
  ModelScale scale_;
  /// The bulk solvent's mask, and the places of the atoms that it was made for.
  SolventFactors mask_;
  std::vector<Vec3> masked_;
  std::vector<double> expected_, scales_;
  /// |F''|^2 of the atoms, which adds to the mean of I(+) and I(-). Empty if it is negligible.
  std::vector<double> anomalous_intensities_;
  std::vector<Complex> solvent_factors_, factors_;
  std::vector<Likelihood> likelihoods_;
  /// The D and variance of each resolution shell.
  std::vector<std::pair<double, double>> shell_errors_;
};

/// A file's intensities need not be on the scale of its amplitudes. This puts the rows' on it, and
/// returns true; or if there are none, or the two disagree, sets them to F^2 and returns false.
bool match_intensities(Observed& observed, const MergedData& data);

}  // namespace harker
