#include "harker/integrate/integrate.h"

#include "harker/core/parallel.h"
#include "harker/integrate/joint_fit.h"
#include "harker/integrate/overlaps.h"
#include "harker/integrate/separate_fit.h"

namespace harker {
namespace {

// A first pass shows the frames' conditions. Only strong ones need a second.
FrameConditions integrate_separately(const IntegrationInput& input,
                                     std::span<Reflection> reflections, const Progress& progress) {
  const auto& [experiment, model, frames, mask, options] = input;
  auto tiles = BackgroundTiles::for_shoeboxes(mask.width(), mask.height(), experiment.scan.frames);
  fit_separately(input, {}, reflections, &tiles, progress);
  FrameConditions conditions = assess_frames(experiment, frames, mask, tiles, BackgroundFit(tiles));
  if (conditions.upset_profiles()) {
    for (Reflection& r : reflections) r = {r.predicted};
    fit_separately(input, conditions, reflections, nullptr, {});
    return conditions;
  }
  set_mean_fluxes(input, conditions, reflections);
  return conditions;
}

// A slip may carry a reflection across the Ewald sphere, or back, so that it is cut, missed or
// recorded twice. One is sound only if both orientations put all of it on the same side.
void fail_at_slips(const Experiment& experiment, std::span<Reflection> reflections) {
  const SpotResponses responses(experiment);
  for (const Slip& slip : experiment.slips) {
    parallel_each(reflections.size(), 4096, [&](size_t i) {
      const Prediction& p = reflections[i].predicted;
      const double own = p.z - (slip.frame - 0.5);
      const double shift = responses.of(p.impact.panel, p.s1, p.z).z.dot(slip.rotation);
      const double other = own + (own < 0 ? shift : -shift);
      if (own * other > 0 && std::min(std::abs(own), std::abs(other)) > 2 * p.sigma_z + 0.5) return;
      reflections[i].failure = Failure::at_slip;
      reflections[i].summed = reflections[i].profile_fitted = {};
    });
  }
}

}  // namespace

IntegratedFrames integrate(const Experiment& experiment, const ProfileModel& model,
                           const SweepFrames& frames, const PixelMask& mask,
                           const IntegrateOptions& options, const Progress& progress) {
  const IntegrationInput input{experiment, model, frames, mask, options};
  IntegratedFrames result;
  for (int n = 0; n <= std::ssize(experiment.other_lattices); ++n) {
    result.lattices.push_back(predict_with_profiles(input, experiment.lattice(n)));
  }
  result.is_joint = result.lattices.size() > 1 || !experiment.indexed_crystal().domains.empty() ||
                    overlap_often(input, result.lattices[0]);
  if (result.is_joint) {
    fit_jointly(input, result, progress);
  } else {
    result.conditions = integrate_separately(input, result.lattices[0], progress);
  }
  fail_at_slips(experiment, result.composites);
  for (std::vector<Reflection>& reflections : result.lattices) {
    fail_at_slips(experiment, reflections);
  }
  return result;
}

}  // namespace harker
