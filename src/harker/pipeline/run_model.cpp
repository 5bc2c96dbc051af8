// The steps from merged intensities to maps.
#include <fmt/core.h>

#include "harker/formats/models/ccp4_map.h"
#include "harker/formats/models/coot_script.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/formats/models/model_file.h"
#include "harker/formats/reflections/mtz.h"
#include "harker/model/anisotropy.h"
#include "harker/mr/search_model.h"
#include "harker/pipeline/run.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// One value serves all. Alternatives may have their own, or else take the first model's.
template <class T>
std::optional<T> value_for(const std::vector<T>& values, size_t n, const ModelOptions& options,
                           const char* name) {
  const size_t models = options.models.size(), all = models + options.alternatives.size();
  if (values.size() > 1 && values.size() != models && values.size() != all) {
    throw InputError(fmt::format("{} has {} values for {} models: give one, or one for each", name,
                                 values.size(), all));
  }
  return values.empty() ? std::nullopt : std::optional(values[n < values.size() ? n : 0]);
}

std::vector<SpaceGroup> candidate_groups(const Observed& observed, const Report& report,
                                         bool is_given) {
  const SpaceGroup& own = observed.crystal.group();
  // Absences cannot tell the hand, so nobody can know it.
  if (is_given) {
    return own.other_hand() == own ? std::vector{own} : std::vector{own, own.other_hand()};
  }
  if (!report.symmetry) return possible_groups(observed);
  std::vector<SpaceGroup> groups = own.screw_variants();
  std::erase_if(groups, [&](const SpaceGroup& group) {
    return group != own && std::ranges::find(report.symmetry->candidates, group) ==
                               report.symmetry->candidates.end();
  });
  return groups;
}

DataReport describe(const Observed& observed, DataReport data) {
  data.reflections = observed.rows.size();
  data.free = std::ranges::count_if(observed.rows, &Amplitude::is_free);
  data.d_max = 1 / std::sqrt(observed.rows.front().s2);
  data.d_min = observed.d_min();
  data.twinning = test_twinning(observed, expected_intensities(observed));
  data.wilson = wilson_plot(observed);
  return data;
}

std::string why_wrong(const ModelReport& report) {
  const bool was_searched = !report.placement.attempts.empty();
  return fmt::format(
      "The model does not fit these data: its z score is {:.1f}, where a solution has {} or more. "
      "{}",
      report.placement.assembly.z, kClearZ,
      was_searched ? "Try a closer relative or a single domain, a lower --identity, or a lower "
                     "symmetry; or the crystal may be of something else."
                   : "If it comes from another crystal form, place it with `harker mr`.");
}

void add_warnings(const ModelReport& model, std::vector<Warning>& warnings) {
  const Assembly& assembly = model.placement.assembly;
  warnings.insert(warnings.end(), assembly.warnings.begin(), assembly.warnings.end());
  if (model.verdict == Verdict::doubtful) {
    warnings.push_back(
        {"model_doubtful",
         fmt::format("The placement has a z score of {:.1f}, but the refined model explains little "
                     "of the data. It may be right and poor, or partly wrong: look at the maps.",
                     assembly.z)});
  }
  if (std::ranges::any_of(assembly.copies,
                          [](const PlacedCopy& copy) { return copy.clashing > 0.1; })) {
    warnings.push_back({"model_clashes",
                        "Over a tenth of the model runs into its symmetry mates. Trim the loops or "
                        "domains that the report lists under clashes."});
  }
}

}  // namespace

void Run::load_models() {
  const ModelOptions& options = options_.model;
  timed("import", [&](const Progress&) {
    const auto read = [&](const fs::path& path) {
      ModelFile file = read_model(path);
      for (const std::string& text : file.notes) note(path.filename().string() + ": " + text);
      return std::move(file.model);
    };
    size_t n = 0;
    for (const auto& [paths, models] : {std::pair{&options.models, &models_.models},
                                        {&options.alternatives, &models_.alternatives}}) {
      for (const fs::path& path : *paths) {
        models->push_back({path.filename().string(), read(path),
                           value_for(options.identities, n, options, "--identity").value_or(1),
                           value_for(options.copies, n, options, "--copies")});
        if (stripped(models->back().model, 1).atoms.empty()) {
          throw InputError(path, "it has no atoms but waters and hydrogens");
        }
        ++n;
      }
    }
    if (options.fixed) models_.fixed = read(*options.fixed);
  });
  if (models_.models.empty() && !models_.alternatives.empty()) {
    models_.models.push_back(std::move(models_.alternatives.front()));
    models_.alternatives.erase(models_.alternatives.begin());
  }
  if (models_.models.empty()) {
    throw InputError("there is no model to place: name a PDB or mmCIF file");
  }
}

void Run::load_merged() {
  timed("import", [&](const Progress&) {
    MergedFile file = read_merged(options_.inputs.at(0), options_.model.labels, options_.known);
    for (const std::string& text : file.notes) note(text);
    merged_ = std::move(file.data);
    report_.data = {options_.inputs.front().string(), std::move(file.labels)};
    report_.crystal = {merged_.cell, merged_.group, {merged_.group}};
  });
}

Scattering Run::scattering() {
  const bool is_electron =
      sweeps_.empty() ? merged_.wavelength > 0 && merged_.wavelength < kLongestElectronWavelength
                      : sweeps_.front().experiment.beam.probe == Probe::electron;
  const Probe probe = options_.model.probe.value_or(is_electron ? Probe::electron : Probe::x_ray);
  if (probe == Probe::electron) note("The atoms scatter electrons (--probe).");
  return {probe, accelerator()};
}

void Run::place_model(bool may_search) {
  timed("place", [&](const Progress& progress) {
    const Observed observed = Observed::of(merged_, range());
    const DataReport& data =
        report_.data.emplace(describe(observed, report_.data.value_or(DataReport())));
    if (const auto warning = data.twinning.warning(); warning && !report_.diagnosis) {
      warn_once(*warning);
    }
    models_.groups = candidate_groups(observed, report_, options_.known.group.has_value());
    models_.scattering = scattering();
    models_.progress = progress;
    report_.crystal = {observed.crystal.cell(), merged_.group, models_.groups};
    ModelReport& model = report_.model.emplace();
    model.placement = may_search ? place_by_search(std::move(models_), observed)
                                 : place_as_given(models_.models.front(), observed, models_.groups,
                                                  models_.scattering);
    for (const std::string& text : model.placement.notes) note(text);
  });
}

void Run::write_model(const std::string& name, const Model& model) {
  write(name + ".cif", [&](const fs::path& path) { write_mmcif(path, model); });
  write(name + ".pdb", [&](const fs::path& path) { write_pdb(path, model); });
}

void Run::write_maps(const Observed& observed, const Maps& maps) {
  const auto map_writer = [&](const Grid3& grid) {
    return [&](const fs::path& path) {
      write_ccp4_map(path, observed.crystal.cell(), grid.layout().size, grid.values(),
                     observed.crystal.group());
    };
  };
  write(
      {{"maps.mtz",
        [&](const fs::path& path) { write_maps_mtz(path, merged_, observed, maps.coefficients); }},
       {"2fofc.ccp4", map_writer(maps.best)},
       {"fofc.ccp4", map_writer(maps.difference)}});
}

void Run::adopt_group(const SpaceGroup& group) {
  if (group != merged_.group) {
    note(fmt::format("The model settles the space group as {}; the data had {}.", group.name(),
                     merged_.group.name()));
    merged_.group = group;
    if (report_.merging) {
      // The two groups may differ in their absences.
      scaled_.group = uniques_.group = group;
      for (Sweep& sweep : sweeps_) sweep.experiment.indexed_crystal().group = group;
      MergedData again{group, merged_.cell, merged_.wavelength,
                       merge(uniques_, report_.merging->limit.d_min)};
      write_intensities(again);
    }
  }
  report_.crystal = {group.laue_group().symmetrized(merged_.cell), group, {group}};
}

void Run::refine_and_map() {
  if (!report_.model) return;
  ModelReport& model = *report_.model;
  const Model& placed = model.placement.assembly.model;
  const SpaceGroup group = placed.group.value_or(merged_.group);
  std::optional<ModelFit> fit;
  timed("refine_model", [&](const Progress& progress) {
    fit.emplace(Observed::of(merged_, range()).in_group(group), scattering(),
                ModelFit::Solvent::flat);
    fit->settle(placed.atoms);
    if (!is_worth_refining(model.placement.assembly.z, model.placed.emplace(fit->agreement()))) {
      return;
    }
    model.atoms = refine_atoms(placed, *fit, progress);
    model.verdict = verdict_of(model.placement.assembly.z, model.refined.emplace(fit->agreement()));
  });
  write_model("placed", placed);
  if (!fit || model.verdict == Verdict::wrong) {
    // An earlier run's maps would pass for this model's.
    for (const char* name : {"refined.cif", "refined.pdb", "maps.mtz", "2fofc.ccp4", "fofc.ccp4"}) {
      if (fs::exists(options_.output / name)) {
        note("The refined model and the maps in this folder are of an earlier run.");
      }
    }
    throw NoResult("model_wrong", why_wrong(model));
  }
  adopt_group(group);
  add_warnings(model, report_.warnings);
  if (const auto& found = model.placement.pseudotranslation) warn_once(found->warning());
  std::optional<Inspected> inspected;
  timed("maps", [&](const Progress&) {
    model.findings = inspected.emplace(inspect(model.atoms.model, *fit)).findings;
  });
  write_model("refined", model.atoms.model);
  if (!inspected) return;
  write_maps(fit->observed(), inspected->maps);
  report_.pictures.blobs =
      BlobPicture::of(inspected->findings.blobs, inspected->maps.difference, model.atoms.model);
  write("open_in_coot.py", [&](const fs::path& path) {
    write_whole(path, coot_script(inspected->findings.blobs, model.atoms.model));
  });
}

}  // namespace harker
