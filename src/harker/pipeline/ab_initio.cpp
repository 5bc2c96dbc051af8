#include "harker/pipeline/ab_initio.h"

#include <fmt/format.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/models/model_file.h"
#include "harker/formats/models/sequence_file.h"
#include "harker/formats/models/small_molecule_files.h"
#include "harker/formats/reflections/writers.h"
#include "harker/scale/strays.h"

namespace harker {
namespace {

// Sweeps give their observations unmerged, since those include what the merging took for absences.
MoleculeData molecule_data(const ModelData& data, const ReducedData* reduced) {
  MoleculeData all = MoleculeData::of(data.merged, data.probe);
  if (reduced != nullptr && reduced->sweeps() != nullptr) {
    const double d_min = reduced->merged->statistics.limit.d_min;
    all.intensities.clear();
    for (const Observation& o : reduced->sweeps()->scales->equivalents.observations()) {
      if (o.is_outlier || o.s2 * square(d_min) > 1) continue;
      all.intensities.push_back({o.hkl, {o.scaled(), std::sqrt(o.variance)}});
    }
  }
  const UnitCell crystal(all.cell, all.group);
  std::erase_if(all.intensities, [&](const MoleculeData::Intensity& i) {
    return !data.range.contains(1 / crystal.reciprocal(i.hkl).length());
  });
  return all;
}

void log_molecule(const SolvedMolecule& solved, std::span<const int> elements, Log& log) {
  // A Flack parameter with a larger sigma does not tell the hands apart (Flack and Bernardinelli
  // 2000).
  constexpr double kMaxFlackSigma = 0.15;
  if (solved.verdict == SolutionVerdict::doubtful) {
    log.warn(
        "structure_doubtful",
        fmt::format(
            "R1 is {:.3f}, for {} reflections and {} parameters. The model may be partial, or "
            "the elements or the symmetry wrong, or the crystal a twin: look at the molecule.",
            solved.statistics.r1, solved.statistics.reflections, solved.statistics.parameters));
  }
  const auto partial = std::ranges::count_if(solved.molecule.sites, &Molecule::Site::is_partial);
  if (partial > 0) {
    log.note(fmt::format(
        "{} sites are too weak for a whole atom, as in disorder or solvent. They have the "
        "lightest element and a refined occupancy.",
        partial));
  }
  for (const int element : elements) {
    if (element == kHydrogen || solved.molecule.contents().contains(element)) continue;
    log.note(fmt::format("No atom was taken for {}: check the elements of the model.",
                         element_symbol(element)));
  }
  const bool has_hand = solved.flack.sigma > 0 && solved.flack.sigma < kMaxFlackSigma;
  if (!solved.molecule.crystal.group().is_centrosymmetric() && !has_hand) {
    log.note(
        "The anomalous signal does not settle the hand: the structure may be the mirror image.");
  }
}

void add_molecule(const ModelData& merged, const ReducedData* reduced,
                  const AbInitioOptions& options, AbInitioResult& result, OutputFolder& folder,
                  Context& context) {
  const MoleculeData data = molecule_data(merged, reduced);
  SolvedMolecule& solved = result.molecule.emplace();
  {
    const TimedStep step(context, "solve");
    solved = solve_molecule(
        data, {options.elements, merged.group_is_given, step.progress(), context.accelerator()});
  }
  if (solved.verdict == SolutionVerdict::unsolved) {
    throw NoResult(
        "structure_unsolved",
        "No structure stands out from what shuffled intensities give. Check the cell and the "
        "elements, try a lower symmetry as --space-group, or collect more of the sphere, to 1.1 A "
        "or beyond.");
  }
  if (reduced != nullptr && reduced->sweeps() != nullptr) {
    const auto& symmetry = reduced->sweeps()->symmetry;
    if (symmetry && !symmetry->twin_candidates.empty()) solved.verdict = SolutionVerdict::doubtful;
  }
  result.crystal.group = solved.molecule.crystal.group();
  log_molecule(solved, options.elements, context.log);
  const MergingStatistics* const merging =
      reduced != nullptr ? &reduced->merged->statistics.statistics : nullptr;
  folder.write({{"solved.cif",
                 [&](const auto& path) { write_whole(path, core_cif(solved, data, merging)); }},
                {"solved.res",
                 [&](const auto& path) {
                   write_whole(path, shelx_result(solved, data, hklf4_scale(data)));
                 }},
                {"solved.hkl", [&](const auto& path) { write_shelx_hkl(path, data); }}},
               context);
}

// Protein crystals are about half solvent, which sets the number of copies of a sequence.
void fill_in_contents(const AbInitioInputs& inputs, const UnitCell& crystal, SadRequest& request,
                      Log& log) {
  constexpr double kLeastSolvent = 0.15;
  const double usual = 0.5 / (1 - solvent_fraction_for(1, crystal));
  const std::string& sequence = inputs.sequence;
  request.residues = inputs.options.residues.value_or(std::lround(usual));
  if (!sequence.empty()) {
    const size_t copies = std::max(
        std::lround(static_cast<double>(request.residues) / static_cast<double>(sequence.size())),
        1L);
    if (!inputs.options.residues) request.residues = copies * sequence.size();
    const size_t sites = std::ranges::count(sequence, 'm') +
                         (request.element == kSulphur ? std::ranges::count(sequence, 'c') : 0);
    if (request.element == kSulphur || element_symbol(request.element) == "Se") {
      request.sites = copies * sites;
    }
    log.note(fmt::format("The asymmetric unit is taken to hold the sequence {} times (--residues).",
                         copies));
  } else if (!inputs.options.residues) {
    log.note(fmt::format(
        "Half the crystal is taken to be solvent, which leaves {} residues (--residues).",
        request.residues));
  }
  if (solvent_fraction_for(request.residues, crystal) < kLeastSolvent) {
    throw InputError(fmt::format(
        "{} residues do not fit into the asymmetric unit, which would usually hold {:.0f}",
        request.residues, usual));
  }
}

void add_phasing(const ModelData& data, const AbInitioInputs& inputs, AbInitioResult& result,
                 OutputFolder& folder, Context& context) {
  constexpr double kFewestPairs = 0.2;
  const MergedData& merged = data.merged;
  if (!merged.group.is_sohncke() || bijvoet_completeness(merged) < kFewestPairs) {
    const std::string cause = fmt::format(
        "phasing needs Bijvoet pairs, such as I(+) and I(-), in a chiral space group: {:.0f}% of "
        "the reflections have them, in {}",
        100 * bijvoet_completeness(merged), merged.group.name());
    throw data.file.empty() ? InputError(cause) : InputError(data.file, cause);
  }
  SadRequest request{.element = inputs.options.scatterer,
                     .range = data.range,
                     .accelerator = context.accelerator()};
  fill_in_contents(inputs, UnitCell(merged.cell, merged.group), request, context.log);
  result.phasing.emplace();
  request.groups = candidate_groups(Observed::of(merged, data.range), data);
  SadResult phased;
  {
    const TimedStep step(context, "phase");
    request.progress = step.progress();
    phased = phase_by_sad(merged, request);
  }
  const SadSummary& summary = result.phasing.emplace(phased.summary);
  context.log.note(summary.notes);
  if (summary.verdict == SolutionVerdict::unsolved &&
      summary.search.z_score() >= kClearSubstructureZ) {
    throw NoResult(
        "phasing_unsolved",
        "Sites were found, but neither hand gives a map like a protein's. Check that the Bijvoet "
        "mates were kept apart and not mixed up, and check --residues and the Laue group.");
  }
  if (summary.verdict == SolutionVerdict::unsolved) {
    throw NoResult("phasing_unsolved",
                   fmt::format("No substructure stands out from what shuffled differences give: "
                               "the z score is {:.1f}, where a "
                               "solution has {}. Collect more multiplicity, or nearer the "
                               "absorption edge; or check the Laue group.",
                               summary.search.z_score(), kClearSubstructureZ));
  }
  if (summary.verdict == SolutionVerdict::doubtful) {
    context.log.warn(
        "phasing_doubtful",
        fmt::format(
            "The sites are weak, the map poor or its hand open: the figure of merit is {:.2f}, and "
            "the hands have LLGs of {:.0f} and {:.0f}. Check --residues, and look at the map.",
            summary.fom, summary.hands[0], summary.hands[1]));
  }
  result.crystal.group = phased.observed.crystal.group();
  folder.write({{"sites.pdb", [&](const auto& path) { write_pdb(path, summary.sites, {}); }},
                {"maps.mtz", [&](const auto& path) { write_phases_mtz(path, merged, phased); }}},
               context);
}

}  // namespace

std::optional<AbInitioInputs> read_ab_initio(const Options& options) {
  const AbInitioOptions& own = options.ab_initio;
  if (!own.is_wanted()) return std::nullopt;
  if (!options.model.files().empty() || (own.scatterer != 0 && !own.elements.empty())) {
    throw InputError("give only one of --model, --elements and --scatterer");
  }
  return AbInitioInputs{own, own.sequence ? read_sequence(*own.sequence) : ""};
}

AbInitioResult solve_ab_initio(ModelData data, const ReducedData* reduced,
                               const AbInitioInputs& inputs, OutputFolder& folder,
                               Context& context) {
  context.log.note(remove_strays(data.merged));
  if (data.probe == Probe::electron) context.log.note("The atoms scatter electrons (--probe).");
  AbInitioResult result{{data.merged.cell, data.merged.group,
                         data.candidates.value_or(std::vector{data.merged.group})}};
  try {
    if (inputs.options.scatterer != 0) {
      add_phasing(data, inputs, result, folder, context);
    } else {
      add_molecule(data, reduced, inputs.options, result, folder, context);
    }
    result.crystal.candidates = {result.crystal.group};
  } catch (const NoResult& failure) {
    context.log.fail(failure);
  }
  return result;
}

}  // namespace harker
