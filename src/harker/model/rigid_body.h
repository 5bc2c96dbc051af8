#pragma once

#include "harker/model/model_fit.h"

namespace harker {

/// Rigid-body refinement: of the whole model at 6 A, and then of each chain at 4 and 2.5 A. A model
/// already `fitted_to` some resolution skips the coarser stages, where a poor one would drift.
Model refine_rigid_bodies(Model model, const Observed& observed, const Scattering& scattering,
                          double fitted_to = HUGE_VAL);

}  // namespace harker
