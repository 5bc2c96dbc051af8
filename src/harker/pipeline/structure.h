// The stage from merged intensities to a placed model and its maps.
#pragma once

#include "harker/pipeline/model_inputs.h"
#include "harker/pipeline/reduced_data.h"

namespace harker {

/// Merged data, with what else is known of them that bears on a model.
struct ModelData {
  MergedData merged;
  ResolutionRange range;
  Probe probe = Probe::x_ray;
  /// Whether the space group is the user's or a reference's, which leaves only its hand open.
  bool group_is_given = false;
  /// The groups that the absences allow, where the symmetry step has judged them.
  std::optional<std::vector<SpaceGroup>> candidates;
  /// The file and its columns. They are empty for data that this job merged and diagnosed.
  std::string file;
  std::vector<std::string> labels;
  /// Whether a model that fits where it stands is a finished one, whose atoms are not to be
  /// refined.
  bool keeps_atoms = false;
};

/// The data must have been merged.
ModelData model_data(const ReducedData& data, const ModelOptions& options);
ModelData read_model_data(const std::filesystem::path& path, const ImportOptions& import_options,
                          const ModelOptions& options, Context& context);

/// The groups in which a macromolecule's structure is to be looked for.
std::vector<SpaceGroup> candidate_groups(const Observed& observed, const ModelData& data);

struct StructureMaps {
  /// The amplitudes that the coefficients go with, row by row.
  Observed observed;
  Maps maps;
  /// The model that gave the phases.
  Model model;
  Probe probe = Probe::x_ray;
};

/// What molecular replacement and refinement gave, as far as they got.
struct Structure {
  /// In the space group that the model has settled, if it has maps.
  MergedData merged;
  CrystalReport crystal;
  std::optional<DataReport> data;
  std::optional<ModelReport> model;
  /// Null if there is no result, and the log then has the reason.
  std::unique_ptr<StructureMaps> maps;
  std::vector<MapPicture> pictures, ligand_pictures;
};

enum class Placing : uint8_t {
  /// The first model stays where it is, but for the indexing and a rigid-body refinement.
  as_given,
  /// Molecular replacement follows if the models do not fit where they are.
  by_search
};

/// Places the models, refines them and computes the maps.
Structure solve(ModelData data, ModelInputs models, Placing placing, Context& context);

}  // namespace harker
