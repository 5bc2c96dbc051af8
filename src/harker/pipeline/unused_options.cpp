#include "harker/pipeline/unused_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace harker {

void note_unused_options(const Options& options, bool are_stills, Log& log) {
  const auto note = [&](const char* why, std::initializer_list<std::pair<const char*, bool>> all) {
    std::vector<const char*> given;
    for (const auto& [name, is_given] : all) {
      if (is_given) given.push_back(name);
    }
    if (!given.empty()) log.note(fmt::format("Not applied, {}: {}.", why, fmt::join(given, ", ")));
  };
  const IntegrationOptions& steps = options.integration;
  const SerialOptions usual;
  if (are_stills) {
    note("since these are stills", {{"--static-crystal", !steps.scan_varying},
                                    {"--axis", options.import.overrides.axis.has_value()}});
  } else {
    note("since these are no stills",
         {{"--min-spots", steps.stills.min_spots != usual.min_spots},
          {"--max-crystals", steps.stills.max_crystals != usual.max_crystals},
          {"--fixed-geometry", !steps.stills.refines_geometry},
          {"--no-post-refinement", !options.merge.post_refines},
          {"--stream", steps.stills.writes_stream},
          {"--resume", steps.stills.resumes}});
  }
  if (const AbInitioOptions& phasing = options.ab_initio; phasing.scatterer == 0) {
    note("since there is no --scatterer", {{"--residues", phasing.residues.has_value()},
                                           {"--sequence", phasing.sequence.has_value()}});
  }
  const RefinementOptions& refinement = options.model.refinement;
  if (!options.model.files().empty()) return;
  note("since there is no --model", {{"--identity", !options.model.identities.empty()},
                                     {"--copies", !options.model.copies.empty()},
                                     {"--refine-model", refinement.is_asked_for},
                                     {"--ligand", !refinement.ligands.empty()},
                                     {"--restraints", !refinement.restraints.empty()},
                                     {"--occupancy", options.model.occupancy.has_value()}});
}

}  // namespace harker
