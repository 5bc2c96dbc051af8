// What both ways of fitting intensities work from.
#pragma once

#include "harker/integrate/integrate.h"

namespace harker {

struct IntegrationInput {
  const Experiment& experiment;
  const ProfileModel& model;
  const SweepFrames& frames;
  const PixelMask& mask;
  const IntegrateOptions& options;
};

/// A crystal's reflections, each with the rocking width that the profile model gives it.
inline std::vector<Reflection> predict_with_profiles(const IntegrationInput& input,
                                                     const Crystal& crystal) {
  Experiment own = input.experiment;
  own.crystal = crystal;
  const ProfileModel& model = input.model;
  std::vector<Reflection> reflections =
      predict_unmeasured(own, {.curve = model.curve,
                               .cutoff = model.cutoff * model.mosaic.max_width_factor(),
                               .d_min = input.options.d_min,
                               .d_max = input.options.d_max,
                               .accelerator = input.options.accelerator});
  model.mosaic.set_widths(reflections, model.cutoff, own.scan);
  return reflections;
}

}  // namespace harker
