#include "harker/pipeline/finish_warnings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace harker {
namespace {

// Few entries of the Protein Data Bank have a wider gap between R-free and R-work.
constexpr double kWideFreeGap = 0.1;
// Angles that are this many sigmas from their targets, r.m.s., are those of a wrong model.
constexpr double kStrainedZ = 2;

void log_undescribed(const std::vector<std::string>& labels, Log& log) {
  constexpr size_t kNamed = 8;
  if (labels.empty()) return;
  log.warn("no_restraints",
           fmt::format(
               "No dictionary describes all the atoms of {}{}, so those are held to the "
               "shape that they came with. Give one with --restraints, or set CLIBD_MON.",
               fmt::join(std::span(labels).first(std::min(labels.size(), kNamed)), ", "),
               labels.size() > kNamed ? fmt::format(" and {} more", labels.size() - kNamed) : ""));
}

void log_ligands(const std::vector<LigandPose>& poses, Log& log) {
  std::set<std::string> done;
  for (const LigandPose& pose : poses) {
    if (pose.is_doubtful()) {
      log.warn("ligand_doubtful",
               fmt::format("{} was built, but its correlation with the omit map is only {:.2f}, "
                           "which waters or another molecule can reach. Look at it in that map.",
                           pose.residue, pose.real_space_cc));
    }
    if (!done.insert(pose.name).second || pose.is_accepted) continue;
    log.warn("ligand_not_found", fmt::format("No {} was built. The best pose was rejected: {}.",
                                             pose.name, pose.reason));
  }
}

}  // namespace

void log_finishing(const FinishedModel& finished, Log& log) {
  const Finishing& done = finished.summary;
  log_undescribed(done.undescribed, log);
  log_ligands(done.ligands, log);
  if (done.links_added > 0) {
    log.note(fmt::format("{} links that the model's file does not list were found and restrained.",
                         done.links_added));
  }
  if (done.twin_domains.size() > 1) {
    log.warn(
        "twinning",
        fmt::format("The crystal is a twin, with {} at a fraction of {:.2f}. The R factors allow "
                    "for it, and are lower than the same model would have without a twin; the "
                    "maps are detwinned, and lean on the model.",
                    done.twin_domains[1].law, done.twin_domains[1].fraction));
  }
  const RFactors& r = finished.agreement.overall;
  if (r.r_free > r.r_work + kWideFreeGap) {
    log.warn("model_overfitted",
             fmt::format("R-free is {:.3f} above R-work. Parts of the model are likely to be wrong "
                         "or missing: look at the maps before anything else is built.",
                         r.r_free - r.r_work));
  }
  const GeometryCheck& geometry = done.geometry;
  const auto& deviations = geometry.deviations;
  if (geometry.inverted_centres > 0 || deviations.angle_z > kStrainedZ ||
      deviations.bond_z > kStrainedZ) {
    log.warn("model_strained",
             fmt::format("The bonds are {:.3f} A and the angles {:.1f} degrees r.m.s. from their "
                         "targets, and {} chiral centres are inverted. The report lists the "
                         "residues to look at.",
                         deviations.bonds, deviations.angles, geometry.inverted_centres));
  }
}

}  // namespace harker
