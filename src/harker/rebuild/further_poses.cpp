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

// The indices of the residues about a pose.
std::set<uint32_t> lining_of(const LigandPose& pose, const Model& model,
                             const CrystalAtoms& around) {
  std::set<uint32_t> lining;
  for (const Atom& atom : pose.atoms) {
    around.for_each_near(atom.position, kLiningDistance, [&](const CrystalAtoms::Image& image) {
      const uint32_t residue = model.atoms[image.atom].residue;
      if (model.residues[residue].kind == Residue::Kind::polymer) lining.insert(residue);
    });
  }
  return lining;
}

// Copies of a chain may be numbered differently, so residues are matched by the sequence about
// them.
bool are_copies(const Model& model, size_t first, size_t second) {
  const auto& all = model.residues;
  // Where either chain ends, there is nothing to compare.
  const auto agree = [&](size_t a, size_t b) {
    return std::max(a, b) >= all.size() || all[a].chain != all[first].chain ||
           all[b].chain != all[second].chain || all[a].name == all[b].name;
  };
  return all[first].chain != all[second].chain && agree(first, second) &&
         agree(first - 1, second - 1) && agree(first + 1, second + 1);
}

}  // namespace

void reject_doubtful_further_poses(std::span<LigandPose> poses, const Model& model,
                                   const UnitCell& crystal) {
  const auto best = std::ranges::max_element(
      poses, {}, [](const LigandPose& pose) { return pose.is_accepted ? pose.real_space_cc : 0; });
  if (best == poses.end() || !best->is_accepted) return;
  const CrystalAtoms around(model.positions(), crystal);
  const std::set<uint32_t> of_best = lining_of(*best, model, around);
  for (LigandPose& pose : poses) {
    if (!pose.is_doubtful() || pose.real_space_cc > best->real_space_cc - kCcUncertainty) continue;
    const std::set<uint32_t> own = lining_of(pose, model, around);
    const auto shared = std::ranges::count_if(of_best, [&](uint32_t first) {
      return std::ranges::any_of(own, [&](uint32_t r) { return are_copies(model, first, r); });
    });
    if (2 * shared > std::ssize(of_best)) continue;
    pose.is_accepted = false;
    pose.reason =
        fmt::format("its correlation with the omit map is {:.2f}, and a further site needs {}",
                    pose.real_space_cc, LigandPose::kClearCc);
  }
}

}  // namespace harker
