#include "harker/pipeline/structure.h"

#include <fmt/core.h>

#include "harker/formats/reflections/merged_file.h"
#include "harker/model/anisotropy.h"
#include "harker/pipeline/finish_warnings.h"
#include "harker/scale/strays.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// A right placement clashes only in a few surface loops, which are less than this part of a copy.
constexpr double kNotableClashing = 0.1;

Probe probe_at(double wavelength) {
  return wavelength > 0 && wavelength < kLongestElectronWavelength ? Probe::electron : Probe::x_ray;
}

DataReport statistics_of(const Observed& observed, const ModelData& data) {
  return {.file = data.file,
          .labels = data.labels,
          .reflections = observed.rows.size(),
          .free = static_cast<size_t>(std::ranges::count_if(observed.rows, &Amplitude::is_free)),
          .d_max = 1 / std::sqrt(observed.rows.front().s2),
          .d_min = observed.d_min(),
          .twinning = test_twinning(observed, expected_intensities(observed)),
          .wilson = wilson_plot(observed)};
}

std::string why_wrong(const ModelPlacement& placement) {
  const bool was_searched = !placement.attempts.empty();
  return fmt::format(
      "The model does not fit these data: its z score is {:.1f}, where a solution has {} or more. "
      "{}",
      placement.solution.tfz, kClearTfz,
      was_searched ? "Try a closer relative or a single domain, a lower --identity, or a lower "
                     "symmetry; or the crystal may be of something else."
                   : "If it comes from another crystal form, place it with `harker mr`.");
}

void log_doubts(const ModelReport& model, Log& log) {
  const MrSolution& solution = model.placement.solution;
  log.warn(solution.warnings);
  if (model.verdict == Verdict::doubtful) {
    log.warn(
        "model_doubtful",
        fmt::format("The placement has a z score of {:.1f}, but the refined model explains little "
                    "of the data. It may be right and poor, or partly wrong: look at the maps.",
                    solution.tfz));
  }
  const bool runs_into_mates = std::ranges::any_of(
      solution.copies, [](const PlacedCopy& c) { return c.clash_fraction > kNotableClashing; });
  if (runs_into_mates) {
    log.warn("model_clashes",
             "Over a tenth of the model runs into its symmetry mates. Trim the loops or "
             "domains that the report lists under clashes.");
  }
  // A finished model has a few clashes at most, and one that was only placed has some at its loops.
  constexpr size_t kNotableClashes = 10;
  if (!runs_into_mates && model.findings &&
      model.findings->packing.clashes.size() >= kNotableClashes) {
    log.warn(
        "model_clashes",
        fmt::format("{} pairs of atoms clash between chains or symmetry mates. Trim or rebuild "
                    "the parts that the report lists under clashes.",
                    model.findings->packing.clashes.size()));
  }
  if (const auto& tncs = model.placement.tncs) log.warn(tncs->warning());
}

// Returns structure.model. Whatever NoResult interrupts, the structure keeps what was found so far.
ModelReport& place(const ModelData& data, PlacementRequest request, Placing placing,
                   Structure& structure, Context& context) {
  const TimedStep step(context, "place");
  const Observed observed = Observed::of(structure.merged, data.range);
  const DataReport& statistics = structure.data.emplace(statistics_of(observed, data));
  if (const auto warning = statistics.twinning.warning(); warning && !data.file.empty()) {
    context.log.warn(*warning);
  }
  if (data.probe == Probe::electron) context.log.note("The atoms scatter electrons (--probe).");
  request.groups = candidate_groups(observed, data);
  request.scattering = {data.probe, context.accelerator()};
  request.progress = step.progress();
  structure.crystal = {observed.crystal.cell(), structure.merged.group, request.groups};
  ModelReport& model = structure.model.emplace();
  model.placement =
      placing == Placing::by_search
          ? place_by_search(request, observed)
          : place_as_given(request.models.front(), observed, request.groups, request.scattering);
  context.log.note(model.placement.notes);
  return model;
}

// Returns the coefficients of the maps. NoResult if the model is wrong.
MapCoefficients refine_in_shape(ModelReport& model, const Observed& observed, const ModelData& data,
                                bool is_to_be_finished, Context& context) {
  const TimedStep step(context, "refine_model");
  const MrSolution& placed = model.placement.solution;
  ModelFit fit(observed, {data.probe, context.accelerator()}, ModelFit::Solvent::flat);
  fit.settle(placed.model.atoms);
  if (is_worth_refining(placed, model.placed.emplace(fit.agreement()))) {
    // A model that fits where it stands needs no help before restrained refinement.
    const bool stays = model.placement.reindexing &&
                       (data.keeps_atoms || (is_to_be_finished && placed.tfz >= kClearTfz));
    model.atoms =
        stays ? RefinedAtoms{placed.model} : refine_atoms(placed.model, fit, step.progress());
    model.verdict = verdict_of(placed, model.refined.emplace(fit.agreement()));
  }
  if (model.verdict == Verdict::wrong) throw NoResult("model_wrong", why_wrong(model.placement));
  return map_coefficients(fit);
}

// The r.m.s. distance of the atoms that two models share, waters aside.
double rms_shift(const Model& before, const Model& after) {
  std::map<std::pair<std::string, char>, Vec3> places;
  for (const Atom& atom : before.atoms) places[{before.label(atom), atom.altloc}] = atom.position;
  double sum = 0, count = 0;
  for (const Atom& atom : after.atoms) {
    const auto place = places.find({after.label(atom), atom.altloc});
    if (place == places.end() || after.residue_of(atom).kind == Residue::Kind::water) continue;
    sum += (atom.position - place->second).length_squared();
    ++count;
  }
  return std::sqrt(ratio_or_unmeasured(sum, count));
}

MapCoefficients refine_with_restraints(ModelReport& model, Observed observed,
                                       const MergedData& merged, const ModelData& data,
                                       const FinishRequest& request, Context& context) {
  // In angstroms. Programs write 0 or 9.999 for a wavelength that they do not know.
  constexpr double kLongestWavelength = 6;
  const TimedStep step(context, "refine_model");
  const bool has_intensities = match_intensities(observed, merged);
  FinishedModel finished =
      finish_model(model.atoms.model, observed,
                   {.scattering = {data.probe, context.accelerator()},
                    .wavelength = merged.wavelength < kLongestWavelength ? merged.wavelength : 0,
                    .has_intensities = has_intensities},
                   request, step.progress());
  log_finishing(finished, context.log);
  const double shift = rms_shift(model.placement.solution.model, finished.model);
  model.atoms = {std::move(finished.model), shift, kNotMeasured};
  model.verdict = verdict_of(model.placement.solution, model.refined.emplace(finished.agreement));
  model.finishing = std::move(finished.summary);
  if (model.verdict == Verdict::wrong) throw NoResult("model_wrong", why_wrong(model.placement));
  return std::move(finished.coefficients);
}

void adopt_group(const SpaceGroup& group, Structure& structure, Log& log) {
  MergedData& merged = structure.merged;
  if (group != merged.group) {
    log.note(fmt::format("The model settles the space group as {}; the data had {}.", group.name(),
                         merged.group.name()));
  }
  merged.group = group;
  structure.crystal = {group.laue_group().symmetrized(merged.cell), group, {group}};
}

}  // namespace

std::vector<SpaceGroup> candidate_groups(const Observed& observed, const ModelData& data) {
  const SpaceGroup& own = observed.crystal.group();
  // Absences cannot tell enantiomorphic groups apart, so not even the user can know the hand.
  if (data.group_is_given) {
    return own.enantiomorph() == own ? std::vector{own} : std::vector{own, own.enantiomorph()};
  }
  if (!data.candidates) return possible_groups(observed);
  const std::vector<SpaceGroup>& allowed = *data.candidates;
  std::vector<SpaceGroup> groups = own.screw_variants();
  std::erase_if(groups, [&](const SpaceGroup& group) {
    return group != own && std::ranges::find(allowed, group) == allowed.end();
  });
  return groups;
}

ModelData model_data(const ReducedData& data, const ModelOptions& options) {
  const PriorKnowledge& prior = data.prior();
  ModelData result{data.merged->data, prior.range, probe_at(data.merged->data.wavelength),
                   prior.crystal.group.has_value()};
  if (const ScaledSweeps* const scaled = data.sweeps(); scaled != nullptr && scaled->symmetry) {
    result.probe = scaled->dataset.sweeps.front().experiment.beam.probe;
    result.candidates = scaled->symmetry->candidates;
  }
  // The first condition is the reference state, and the others would only blur its model.
  if (!data.conditions.empty()) result.merged = data.conditions.front().data;
  result.probe = options.probe.value_or(result.probe);
  return result;
}

ModelData read_model_data(const fs::path& path, const ImportOptions& import_options,
                          const ModelOptions& options, Context& context) {
  const TimedStep step(context, "import");
  MergedFile file = read_merged(path, options.labels, import_options.known);
  context.log.note(file.notes);
  file.data.wavelength = import_options.overrides.wavelength.value_or(file.data.wavelength);
  const Probe probe = options.probe.value_or(probe_at(file.data.wavelength));
  return {.merged = std::move(file.data),
          .range = import_options.range,
          .probe = probe,
          .group_is_given = import_options.known.group.has_value(),
          .file = path.string(),
          .labels = std::move(file.labels)};
}

Structure solve(ModelData data, ModelInputs models, Placing placing, Context& context) {
  context.log.note(remove_strays(data.merged));
  Structure structure{std::move(data.merged)};
  const MergedData& merged = structure.merged;
  structure.crystal = {merged.cell, merged.group,
                       data.candidates.value_or(std::vector{merged.group})};
  if (!data.file.empty()) structure.data = {data.file, data.labels};
  try {
    ModelReport& model = place(data, std::move(models.placement), placing, structure, context);
    Observed observed = Observed::of(merged, data.range)
                            .in_group(model.placement.solution.model.group.value_or(merged.group));
    MapCoefficients terms =
        refine_in_shape(model, observed, data, models.finish.has_value(), context);
    if (models.finish) {
      terms = refine_with_restraints(model, observed, merged, data, *models.finish, context);
    }
    adopt_group(observed.crystal.group(), structure, context.log);
    const TimedStep step(context, "maps");
    auto [maps, findings] = validate_model(model.atoms.model, observed, std::move(terms));
    structure.pictures = MapPicture::of(findings.blobs, maps.difference, model.atoms.model);
    if (model.finishing) {
      structure.ligand_pictures =
          MapPicture::of(model.finishing->ligands, observed, model.atoms.model);
    }
    model.findings = std::move(findings);
    log_doubts(model, context.log);
    structure.maps = std::make_unique<StructureMaps>(
        StructureMaps{std::move(observed), std::move(maps), model.atoms.model, data.probe});
  } catch (const NoResult& failure) {
    context.log.fail(failure);
  }
  return structure;
}

}  // namespace harker
