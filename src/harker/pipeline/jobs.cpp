#include "harker/pipeline/jobs.h"

#include "harker/core/parallel.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/import/followed_frames.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/pipeline/arriving.h"
#include "harker/pipeline/import_stills.h"
#include "harker/pipeline/merge_and_solve.h"
#include "harker/pipeline/process_sweeps.h"
#include "harker/pipeline/result_files.h"
#include "harker/pipeline/results.h"
#include "harker/pipeline/series_status.h"
#include "harker/pipeline/sweep_warnings.h"
#include "harker/pipeline/unused_options.h"

namespace harker {
namespace {

// The models and the conditions are read first, so that a bad file is refused before the long
// steps.
MergeJob merge_job(const Options& options, bool writes_step_files, Context& context) {
  MergeJob job{options, std::nullopt, writes_step_files};
  if (!options.model.files().empty()) job.models = read_models(options.model, context);
  job.ab_initio = read_ab_initio(options);
  const MergeOptions& merge = options.merge;
  if (merge.conditions && !merge.pattern.empty()) {
    throw InputError("give --conditions or --pattern, and not both");
  }
  if (merge.conditions) job.conditions = Conditions::read(*merge.conditions);
  if (!merge.pattern.empty()) job.conditions = Conditions::repeating(merge.pattern);
  return job;
}

void require_no_conditions(const MergeJob& job) {
  if (!job.conditions) return;
  throw InputError(
      "conditions are for stills: merge the sweeps of each apart, and compare them with `harker "
      "difference`");
}

// Images to merged intensities and, with a model, to maps.
Results process_job(const Options& options, OutputFolder& folder, Context& context) {
  context.prepare_device();
  const IntegrationOptions& steps = options.integration;
  const MergeJob job = merge_job(options, steps.step_files, context);
  Dataset dataset = options.arriving ? import_arriving(options.arriving, options.import, context)
                                     : import_images(options.inputs, options.import, context);
  note_unused_options(options, has_stills(dataset), context.log);
  const auto finish = [&](auto stage) {
    return merge_and_solve(stage(std::move(dataset), steps, folder, context), job, folder, context);
  };
  if (has_stills(dataset)) {
    return finish(options.arriving ? process_arriving_stills : process_stills);
  }
  require_no_conditions(job);
  return finish(options.arriving ? process_arriving_sweep : process_sweeps);
}

Results difference_job(const Options& options, OutputFolder& folder, Context& context) {
  ModelOptions all = options.model;
  if (options.inputs.size() + all.models.size() != 3 || options.inputs.size() < 2) {
    throw InputError(
        "difference takes three files: the data, the reference data and the reference's model");
  }
  all.models = {all.models.empty() ? options.inputs.back() : all.models.front()};
  context.prepare_device();
  const ModelData data = read_model_data(options.inputs[0], options.import, all, context);
  if (!all.reference_labels.empty()) all.labels = all.reference_labels;
  ModelData reference = read_model_data(options.inputs[1], options.import, all, context);
  reference.keeps_atoms = true;
  Structure structure =
      solve(std::move(reference), read_models(all, context), Placing::by_search, context);
  if (!structure.maps) return {.structure = std::move(structure)};
  const DifferenceMap map = difference_from(
      structure, data.merged, options.inputs[0].filename().string(), all.occupancy, context);
  write_difference(folder, "", structure, map, context);
  if (auto& model = structure.model; model && model->findings) {
    model->findings->blobs = map.report.blobs;
  }
  structure.pictures = MapPicture::of(map.report.blobs, map.maps.difference, structure.maps->model);
  return {.structure = std::move(structure), .difference = map.report};
}

Results model_job(Placing placing, const Options& options, OutputFolder& folder, Context& context) {
  if (options.inputs.empty()) {
    throw InputError("there are no data: name a file of merged reflections");
  }
  ModelOptions all = options.model;
  all.models.insert(all.models.begin(), options.inputs.begin() + 1, options.inputs.end());
  if (placing == Placing::as_given && all.models.size() > 1) {
    throw InputError(all.models[1], "this command takes one model; `harker mr` places several");
  }
  context.prepare_device();
  ModelData data = read_model_data(options.inputs.front(), options.import, all, context);
  Structure structure = solve(std::move(data), read_models(all, context), placing, context);
  write_structure(folder, structure, context);
  return {.structure = std::move(structure)};
}

Results import_job(const Options& options, OutputFolder& folder, Context& context) {
  Dataset dataset = import_images(options.inputs, options.import, context);
  write_step_files(folder, dataset.sweeps, "imported", "", ReflRows::none, context);
  return {std::move(dataset)};
}

Results spots_job(const Options& options, OutputFolder& folder, Context& context) {
  context.prepare_device();
  Dataset dataset = import_images(options.inputs, options.import, context);
  dataset = find_spots(std::move(dataset), options.integration.spots, context);
  dataset = with_picture(std::move(dataset), context);
  const char* const expt = folder.is_input("imported.expt") ? "strong" : "imported";
  write_step_files(folder, dataset.sweeps, expt, "strong", ReflRows::spots, context);
  return {std::move(dataset)};
}

Results index_job(const Options& options, OutputFolder& folder, Context& context) {
  if (options.inputs.size() == 1 && !is_step_file(options.inputs.front())) {
    return {.indexed_stills = index_vector_list(options.inputs.front(), options.import.known,
                                                options.integration, context)};
  }
  Dataset dataset = import_step_files(options.inputs, ReflRows::spots, options.import, context);
  if (has_stills(dataset)) {
    IndexedStills stills = index_stills(dataset, options.integration, context);
    write_step_files(folder, stills.sweeps, "indexed", "indexed", ReflRows::spots, context);
    return {.indexed_stills = std::move(stills)};
  }
  dataset = index_sweeps(std::move(dataset), options.integration, context);
  for (const SweepRecord& record : dataset.records) {
    if (const auto& found = record.statistics.indexing) {
      log_other_lattices(found->indexed, found->others_indexed, record.position, context.log);
    }
  }
  write_step_files(folder, dataset.sweeps, "indexed", "indexed", ReflRows::spots, context);
  return {std::move(dataset)};
}

// Reads the step files of a job that takes no stills.
Dataset import_rotation(const Options& options, ReflRows rows, Context& context) {
  Dataset dataset = import_step_files(options.inputs, rows, options.import, context);
  for (const Sweep& sweep : dataset.sweeps) {
    if (sweep.experiment.scan.width > 0 || !sweep.experiment.has_geometry) continue;
    throw InputError(sweep.experiment.images.path,
                     "these frames are stills (the crystal does not turn), and this step is for "
                     "rotation sweeps: use `harker process`");
  }
  return dataset;
}

Results refine_job(const Options& options, OutputFolder& folder, Context& context) {
  Dataset dataset = refine_sweeps(import_rotation(options, ReflRows::spots, context),
                                  options.integration.scan_varying, context);
  write_step_files(folder, dataset.sweeps, "refined", "refined", ReflRows::spots, context);
  return {std::move(dataset)};
}

Results predict_job(const Options& options, OutputFolder& folder, Context& context) {
  PredictedSweeps predicted = predict_sweeps(import_rotation(options, ReflRows::none, context),
                                             options.prediction, context);
  write_predicted(folder, predicted, context);
  return {std::move(predicted.dataset)};
}

Results integrate_job(const Options& options, OutputFolder& folder, Context& context) {
  Dataset dataset = integrate_sweeps(import_rotation(options, ReflRows::spots, context),
                                     options.integration, context);
  write_step_files(folder, dataset.sweeps, "integrated", "integrated", ReflRows::integrated,
                   context);
  return {std::move(dataset)};
}

Results symmetry_job(const Options& options, OutputFolder& folder, Context& context) {
  Dataset dataset = import_rotation(options, ReflRows::integrated, context);
  for (const Sweep& sweep : dataset.sweeps) {
    if (sweep.experiment.has_geometry) continue;
    throw InputError(sweep.experiment.images.path,
                     "it has no geometry to write step files with: use `harker scale`");
  }
  ScaledSweeps result = symmetrize_sweeps(std::move(dataset), options.merge.repairs, context);
  if (result.symmetry) {
    write_step_files(folder, result.dataset.sweeps, "symmetrized", "symmetrized",
                     ReflRows::integrated, context);
  }
  return {.reduced = ReducedData{std::move(result)}};
}

Results scale_job(const Options& options, OutputFolder& folder, Context& context) {
  const MergeJob job = merge_job(options, /*writes_step_files=*/true, context);
  const bool are_stills = are_integrated_stills(options.inputs);
  note_unused_options(options, are_stills, context.log);
  if (are_stills) {
    return merge_and_solve(import_integrated_stills(options.inputs, options.import, context), job,
                           folder, context);
  }
  require_no_conditions(job);
  return merge_and_solve(import_rotation(options, ReflRows::integrated, context), job, folder,
                         context);
}

std::vector<std::filesystem::path> input_files(const Options& options) {
  std::vector<std::filesystem::path> files = options.model.files();
  files.insert(files.end(), options.inputs.begin(), options.inputs.end());
  const RefinementOptions& refinement = options.model.refinement;
  files.insert(files.end(), refinement.ligands.begin(), refinement.ligands.end());
  files.insert(files.end(), refinement.restraints.begin(), refinement.restraints.end());
  const ImportOptions& more = options.import;
  for (const auto& file : {more.geometry, more.reference, more.overrides.mask,
                           options.merge.conditions, options.ab_initio.sequence}) {
    if (file) files.push_back(*file);
  }
  return files;
}

using JobFunction = std::function<Results(const Options&, OutputFolder&, Context&)>;

// Runs a job and writes its report, also when the data give no result.
Report run_once(const Options& options, Stages stages, const JobFunction& job) {
  Context context(options);
  const bool is_leader = options.ranks == nullptr || options.ranks->rank() == 0;
  OutputFolder folder(options.output, input_files(options), stages, is_leader);
  Results results;
  try {
    results = job(options, folder, context);
  } catch (const NoResult& failure) {
    context.log.fail(failure);
  }
  if (!context.leave_ranks()) return {};
  // Only a job that goes from the frames to intensities has something for the viewer.
  const bool with_view = stages.first == Stage::import && stages.last >= Stage::scale;
  return write_report(results, options.command, with_view, folder, context);
}

// No result depends on the number of threads, and each needs memory. So a job that runs out of that
// starts again on fewer.
Report run_job(const Options& options, Stages stages, const JobFunction& job) {
  try {
    return run_once(options, stages, job);
  } catch (const std::bad_alloc&) {
    if (thread_count() == 1 || options.ranks != nullptr) throw;
  }
  Report report;
  with_threads((thread_count() + 2) / 4, [&] { report = run_job(options, stages, job); });
  return report;
}

Stage last_stage(const Options& options) {
  return options.model.files().empty() && !options.ab_initio.is_wanted() ? Stage::scale
                                                                         : Stage::model;
}

Report run_whole_job(const Options& options) {
  return run_job(options, {Stage::import, last_stage(options)}, process_job);
}

// Keeps a status file in the folder, as `harker live` does for each series.
Report run_following(Options options, double patience) {
  const auto& wanted = options.import.overrides.frames;
  if (options.progress) options.progress("wait", 0);
  options.arriving = std::make_shared<FollowedFrames>(
      options.inputs, wanted ? std::optional(wanted->last) : std::nullopt, patience);
  if (options.ranks != nullptr && options.ranks->rank() != 0) return run_whole_job(options);
  SeriesStatus status(options.output, options.arriving->header().planned_last);
  options.status = &status;
  Report report = run_whole_job(options);
  status.finish(report);
  return report;
}

Report run_step(const Options& options, Stage stage, const JobFunction& job) {
  return run_job(options, {stage, stage}, job);
}

Report run_ab_initio(const Options& options, const AbInitioInputs& inputs) {
  if (options.inputs.size() != 1 || !is_merged_file(options.inputs.front())) {
    return run_scale(options);
  }
  return run_step(
      options, Stage::model, [&](const Options&, OutputFolder& folder, Context& context) {
        ModelData data =
            read_model_data(options.inputs.front(), options.import, options.model, context);
        return Results{.ab_initio =
                           solve_ab_initio(std::move(data), nullptr, inputs, folder, context)};
      });
}

}  // namespace

Report run_process(const Options& options) {
  const auto& patience = options.integration.follow;
  return patience ? run_following(options, *patience) : run_whole_job(options);
}

Report run_import(const Options& options) { return run_step(options, Stage::import, import_job); }
Report run_spots(const Options& options) { return run_step(options, Stage::spots, spots_job); }
Report run_index(const Options& options) { return run_step(options, Stage::index, index_job); }
Report run_refine(const Options& options) { return run_step(options, Stage::refine, refine_job); }
Report run_predict(const Options& options) {
  return run_step(options, Stage::predict, predict_job);
}
Report run_integrate(const Options& options) {
  return run_step(options, Stage::integrate, integrate_job);
}
Report run_symmetry(const Options& options) {
  return run_step(options, Stage::symmetry, symmetry_job);
}
Report run_scale(const Options& options) {
  return run_job(options, {Stage::scale, last_stage(options)}, scale_job);
}

Report run_validate(const Options& options) {
  return run_step(options, Stage::model, std::bind_front(model_job, Placing::as_given));
}

Report run_difference(const Options& options) {
  return run_step(options, Stage::model, difference_job);
}

Report run_mr(const Options& options) {
  return run_step(options, Stage::model, std::bind_front(model_job, Placing::by_search));
}

Report run_refine_model(const Options& options) {
  Options refining = options;
  refining.model.refinement.is_asked_for = true;
  return run_validate(refining);
}

Report run_solve(const Options& options) {
  const auto inputs = read_ab_initio(options);
  if (!inputs) throw InputError("solve needs the crystal's elements, as in --elements C,H,N,O");
  return run_ab_initio(options, *inputs);
}

Report run_phase(const Options& options) {
  const auto inputs = read_ab_initio(options);
  if (!inputs) throw InputError("phase needs the anomalous scatterer, as in --scatterer Se");
  return run_ab_initio(options, *inputs);
}

}  // namespace harker
