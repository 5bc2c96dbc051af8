// Chooses each atom's element, from its scattering power and its bonds.
#pragma once

#include "harker/experiment/beam.h"
#include "harker/model/observed.h"
#include "harker/molecule/molecule.h"

namespace harker {

class ElementChoice {
 public:
  /// At least one of the elements is not hydrogen.
  ElementChoice(std::span<const int> elements, Probe probe, const Observed& observed);

  /// The scattering power, which a refined occupancy scales.
  double power_of(int element) const { return powers_.at(element); }
  int lightest() const { return elements_.front(); }

  /// Gives each site the element that suits its power, removes those that have next to none, and
  /// marks the weak as partial. The powers are on any one scale, or `is_scaled` on about the true
  /// one. `error` is their relative sigma.
  void assign(Molecule& molecule, std::vector<double> powers, bool is_scaled, double error) const;

 private:
  double cost_of(int element, double power, double error) const;
  double best_scale(const Molecule& molecule, std::span<const double> powers, bool is_scaled,
                    double error) const;

  /// Without hydrogen, by rising atomic number.
  std::vector<int> elements_;
  std::map<int, double> powers_;
};

}  // namespace harker
