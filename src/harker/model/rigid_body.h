#pragma once

#include "harker/model/model_fit.h"

namespace harker {

/// Moves the model as one body at low resolution, and then chain by chain at higher ones. One that
/// has been fitted to some resolution skips the stages below it, where a poor model would drift.
Model refine_rigid_bodies(Model model, const Observed& observed, const Scattering& scattering,
                          double fitted_to = HUGE_VAL);

}  // namespace harker
