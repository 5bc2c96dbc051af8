#include "harker/rebuild/further_poses.h"

#include <fmt/core.h>

#include <set>

#include "harker/model/crystal_atoms.h"

namespace harker {
namespace {

// Noise moves a pose's correlation by about this much, so closer ones cannot be ranked.
constexpr double kCcUncertainty = 0.05;
// In angstroms: the residues this near to a pose line its site.
constexpr double kLiningDistance = 4.5;

// Residues by number and name, in whichever chain.
using Lining = std::set<std::pair<int, std::string>>;

Lining lining_of(const LigandPose& pose, const Model& model, const CrystalAtoms& around) {
  Lining lining;
  for (const Atom& atom : pose.atoms) {
    around.for_each_near(atom.position, kLiningDistance, [&](const CrystalAtoms::Image& image) {
      const Residue& residue = model.residue_of(model.atoms[image.atom]);
      if (residue.kind == Residue::Kind::polymer) lining.emplace(residue.number, residue.name);
    });
  }
  return lining;
}

}  // namespace

void reject_doubtful_further_poses(std::span<LigandPose> poses, const Model& model,
                                   const UnitCell& crystal) {
  const auto best = std::ranges::max_element(
      poses, {}, [](const LigandPose& pose) { return pose.is_accepted ? pose.real_space_cc : 0; });
  if (best == poses.end() || !best->is_accepted) return;
  const CrystalAtoms around(model.positions(), crystal);
  const Lining of_best = lining_of(*best, model, around);
  for (LigandPose& pose : poses) {
    if (!pose.is_doubtful() || pose.real_space_cc > best->real_space_cc - kCcUncertainty) continue;
    const auto shared = std::ranges::count_if(lining_of(pose, model, around),
                                              [&](const auto& r) { return of_best.contains(r); });
    if (2 * shared > std::ssize(of_best)) continue;
    pose.is_accepted = false;
    pose.reason =
        fmt::format("its correlation with the omit map is {:.2f}, and a further site needs {}",
                    pose.real_space_cc, LigandPose::kClearCc);
  }
}

}  // namespace harker
