// Least squares on F^2, with the weights and the extinction of SHELXL (Sheldrick 2015, Acta Cryst.
// C71, 3). Structure factors and gradients come by FFT, so there is no normal matrix.
#pragma once

#include "harker/model/structure_factors.h"
#include "harker/molecule/intensities.h"
#include "harker/molecule/molecule.h"

namespace harker {

class MoleculeFit {
 public:
  MoleculeFit(const MoleculeData& data, const SpaceGroup& group,
              Accelerator* accelerator = nullptr);

  /// Refines positions and ADPs, the occupancies of partial atoms, and with `frees_all` those of
  /// all. An atom is anisotropic if it comes so. The fit is then that of the result.
  void refine(Molecule& molecule, bool frees_all, int evaluations = 14);
  /// Fits the extinction and the weights to the last structure factors.
  void fit_extinction_and_weights();

  MoleculeStatistics statistics(const Molecule& molecule) const;
  /// The map of Fo - Fc, in electrons for each A^3, or the potential's like.
  Grid3 difference_map() const;
  /// The height in that map of a missing atom.
  double peak_height(int element, double b_iso) const;
  /// The Flack parameter from the quotients (I+ - I-) / (I+ + I-) (Parsons, Flack and Wagner 2013,
  /// Acta Cryst. B69, 249). Not measured without Bijvoet pairs, or a wavelength for f''.
  Measured flack() const;

  const Observed& observed() const { return observed_; }
  const MergedData& merged() const { return merged_; }

 private:
  class Function;
  void settle(std::span<const Atom> atoms);
  double model_intensity(size_t i) const;
  double extinction_factor(size_t i, double extinction) const;
  void update_weights();

  MergedData merged_;
  Observed observed_;
  Probe probe_;
  StructureFactors calculator_;
  /// F from f0 + f', and from f'' alone.
  std::vector<Complex> real_, imaginary_;
  /// Io = scale_ I / sqrt(1 + 0.001 extinction_ I lambda^3 / sin(2 theta)).
  double scale_ = 1, extinction_ = 0;
  /// The weights are 1 / (sigma^2 + (a P)^2), where P = (Io + 2 Ic) / 3.
  double a_ = 0.15;
  std::vector<double> weights_;
};

}  // namespace harker
