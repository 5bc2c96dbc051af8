#include "harker/pipeline/model_inputs.h"

#include <fmt/core.h>

#include "harker/formats/models/model_file.h"
#include "harker/formats/models/monomer_file.h"
#include "harker/mr/search_model.h"
#include "harker/restraints/topology.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// One value serves all models. Alternatives may have their own, or else take the first model's.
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

PlacementRequest read_placement(const ModelOptions& options, Context& context) {
  const auto read = [&](const fs::path& path) {
    ModelFile file = read_model(path);
    for (const std::string& text : file.notes) {
      context.log.note(path.filename().string() + ": " + text);
    }
    return file;
  };
  std::vector<fs::path> paths = options.models;
  paths.insert(paths.end(), options.alternatives.begin(), options.alternatives.end());
  PlacementRequest request;
  for (size_t n = 0; n < paths.size(); ++n) {
    // With only alternatives, the first of them is the model.
    auto& list = n < options.models.size() || n == 0 ? request.models : request.alternatives;
    ModelFile file = read(paths[n]);
    // A copy is known by its model's name, so files of one name are told apart.
    const auto has_its_name = [&](const fs::path& other) {
      return other.filename() == paths[n].filename();
    };
    const bool is_unique = std::ranges::count_if(paths, has_its_name) == 1;
    list.push_back({is_unique ? paths[n].filename().string()
                              : fmt::format("{} ({})", paths[n].string(), n + 1),
                    std::move(file.model),
                    value_for(options.identities, n, options, "--identity").value_or(1),
                    value_for(options.copies, n, options, "--copies"), 1, std::move(file.others)});
    if (trimmed_for_search(list.back().model, 1).atoms.empty()) {
      throw InputError(paths[n], "it has no atoms but waters and hydrogens");
    }
  }
  if (options.fixed) request.fixed = read(*options.fixed).model;
  if (paths.empty()) throw InputError("there is no model to place: name a PDB or mmCIF file");
  return request;
}

std::vector<Monomer> monomers_in(const fs::path& path, Log& log) {
  MonomerFile file = read_monomers(path);
  for (const std::string& text : file.notes) log.note(path.filename().string() + ": " + text);
  return std::move(file.monomers);
}

// A library that is installed is no input of the user's, so a fault in it only costs its
// restraints.
void add_installed_monomers(const Model& model, MonomerLibrary& library, Log& log) {
  std::set<std::string> names;
  for (const Residue& residue : model.residues) names.insert(residue.name);
  for (const std::string& name : names) {
    const auto path = library.contains(name) ? std::nullopt : installed_monomer(name);
    if (!path) continue;
    try {
      for (const Monomer& monomer : read_monomers(*path).monomers) {
        if (monomer.name != name) continue;
        if (const auto cause = contradiction(model, monomer)) {
          throw InputError(*path, "it was not used, being of another compound: " + *cause);
        }
        library[name] = monomer;
      }
    } catch (const InputError& error) {
      log.note(error.what());
    }
  }
}

std::vector<const Model*> models_in(const PlacementRequest& request) {
  std::vector<const Model*> all;
  for (const auto* list : {&request.models, &request.alternatives}) {
    for (const SearchModel& search : *list) all.push_back(&search.model);
  }
  if (request.fixed) all.push_back(&*request.fixed);
  return all;
}

void add_ligands(const fs::path& path, const std::vector<const Model*>& models,
                 FinishRequest& request, Log& log) {
  const size_t before = request.ligands.size();
  for (Monomer& monomer : monomers_in(path, log)) {
    if (const auto reason = why_unfit_for_search(monomer)) {
      throw InputError(path, fmt::format("{} cannot be searched for: {}", monomer.name, *reason));
    }
    if (std::ranges::count(request.ligands, monomer.name) > 0) {
      throw InputError(path,
                       fmt::format("another --ligand is named {} too: rename one", monomer.name));
    }
    for (const Model* model : models) {
      if (const auto cause = contradiction(*model, monomer)) {
        throw InputError(path, *cause + ". If they are two compounds, rename one");
      }
    }
    request.ligands.push_back(monomer.name);
    request.library[request.ligands.back()] = std::move(monomer);
  }
  if (request.ligands.size() == before) throw InputError(path, "it describes links, and no ligand");
}

FinishRequest read_restraints(const RefinementOptions& options, const PlacementRequest& models,
                              Log& log) {
  FinishRequest request{.builds_waters = options.builds_waters,
                        .rebuilds = options.rebuilds,
                        .allows_twin = options.allows_twin};
  for (const fs::path& path : options.restraints) {
    for (const Monomer& monomer : monomers_in(path, log)) request.library[monomer.name] = monomer;
  }
  const std::vector<const Model*> all = models_in(models);
  for (const fs::path& path : options.ligands) add_ligands(path, all, request, log);
  for (const Model* model : all) add_installed_monomers(*model, request.library, log);
  return request;
}

}  // namespace

ModelInputs read_models(const ModelOptions& options, Context& context) {
  const TimedStep step(context, "import");
  ModelInputs inputs{read_placement(options, context)};
  if (options.refinement.is_wanted()) {
    inputs.finish = read_restraints(options.refinement, inputs.placement, context.log);
  } else if (!options.refinement.restraints.empty()) {
    context.log.note("--restraints was not used, since there is no --refine-model.");
  }
  return inputs;
}

}  // namespace harker
