#include "harker/mr/rivals.h"

#include "harker/model/refine_atoms.h"
#include "harker/model/rigid_body.h"

namespace harker {
namespace {

// In angstroms. A poor model is fitted as a rigid body to the first, and atom by atom to the
// second: finer data only trap it.
constexpr double kRigidResolution = 2.2, kFlexibleResolution = 3;
constexpr size_t kMinRivalReflections = 2000;

// CC-free in units of its standard error.
double free_sigmas(const Agreement& refined) {
  return std::fmax(refined.cc_free * std::sqrt(static_cast<double>(refined.overall.free)), 0);
}

void refine_candidate(MrCandidate& candidate, const Observed& common, double fitted_to,
                      Probe probe) {
  const Observed own = common.in_group(candidate.group);
  candidate.model = refine_rigid_bodies(candidate.model, own, {probe}, fitted_to);
  ModelFit rigid(own, {probe}, ModelFit::Solvent::flat);
  rigid.settle(candidate.model.atoms);
  candidate.rigid_llg = rigid.agreement().llg;
  ModelFit flexible(own.to(kFlexibleResolution, kMinRivalReflections), {probe},
                    ModelFit::Solvent::flat);
  flexible.settle(candidate.model.atoms);
  refine_atoms(candidate.model, flexible);
  candidate.refined = flexible.agreement();
}

}  // namespace

// The working set's LLG and the free set's correlation are independent, so their Z scores add. Once
// atoms move, the working set can no longer tell: a wrong model fits it as well as a right one.
void decide_by_refinement(MrSolution& solution, const Observed& observed,
                          const Scattering& scattering) {
  constexpr size_t kMinRivals = 3;
  std::vector<MrCandidate>& all = solution.candidates;
  if (all.size() <= kMinRivals || all.front().model.atoms.empty()) return;
  // A reflection that is absent in any candidate's group is left out, so that their LLGs compare.
  Observed common = observed.to(kRigidResolution, kMinRivalReflections);
  for (const MrCandidate& candidate : all) common.rows = common.in_group(candidate.group).rows;
  // The candidates are refined side by side, and so on the CPU.
  parallel_for(all.size(), [&](size_t n) {
    refine_candidate(all[n], common, solution.d_min, scattering.probe);
  });
  for (MrCandidate& candidate : all) {
    NullScores null;
    for (const MrCandidate& rival : all) {
      if (&rival != &candidate) null.scores.push_back(rival.rigid_llg);
    }
    // Five rivals may be alike by chance, so one that the free set does not bear out counts for
    // little.
    const double free = free_sigmas(candidate.refined);
    candidate.refined_z = free + std::min(null.z_of(candidate.rigid_llg), 2 * free);
  }
  std::ranges::stable_sort(all, std::greater(), &MrCandidate::refined_z);
  solution.refined_z = all.front().refined_z;
  if (solution.refined_z < kClearRefinedZ) return;
  solution.model = all.front().model;
  solution.copies = {all.front().copy};
  solution.llg = all.front().copy.llg;
  solution.tfz = all.front().copy.tfz;
}

}  // namespace harker
