// Improves experimental phases by what is known of protein maps: a flat solvent, and atoms that are
// positive. The weights follow Cowtan (2010), Acta Cryst. D66, 470.
#pragma once

#include "harker/model/model.h"
#include "harker/model/observed.h"
#include "harker/phasing/phase_probability.h"

namespace harker {

struct ModifiedPhases {
  /// The experimental and the modified phases together, for each row.
  std::vector<PhaseProbability> phases;
  /// The coefficients of the best map.
  std::vector<Complex> map;
  double mean_fom = 0;
  /// How much likelier the amplitudes and experimental phases are under the modified map than under
  /// Wilson's distribution. A wrong hand gives little.
  double llg = 0;
};

ModifiedPhases modify_density(const Observed& observed,
                              std::span<const PhaseProbability> experimental,
                              std::span<const Atom> sites, double solvent_fraction, int cycles);

}  // namespace harker
