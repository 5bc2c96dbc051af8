#include "harker/pipeline/commands.h"

#include "harker/pipeline/run.h"

namespace harker {
namespace {

using Rows = Run::Rows;

// A step that reads step files.
Report run_step(const Options& options, Rows rows, const std::function<void(Run&)>& step) {
  Run run(options);
  return run.conclude([&] {
    run.load_reference();
    run.load_step_files(rows);
    run.require_rotation();
    step(run);
  });
}

Report run_model_step(Options options, bool may_search) {
  std::vector<std::filesystem::path>& models = options.model.models;
  if (options.inputs.empty()) {
    throw InputError("there are no data: name a file of merged reflections");
  }
  models.insert(models.begin(), options.inputs.begin() + 1, options.inputs.end());
  if (!may_search && models.size() > 1) {
    throw InputError(models[1], "validate takes one model; `harker mr` places several");
  }
  Run run(std::move(options));
  run.prepare_device();
  return run.conclude([&] {
    run.load_merged();
    run.load_models();
    run.place_model(may_search);
    run.refine_and_map();
  });
}

void process_sweeps(Run& run, const Options& options) {
  const auto keep = [&](const char* expt, const char* refl, Rows rows) {
    if (options.step_files) run.save(expt, refl, rows);
  };
  if (options.all_frames || options.step_files || options.follow || !run.integrate_from_wedges()) {
    if (!options.follow) run.find_spots();
    keep("imported", "strong", Rows::spots);
    run.index();
    keep("indexed", "indexed", Rows::spots);
    run.refine();
    keep("refined", "refined", Rows::spots);
    run.integrate();
    keep("integrated", "integrated", Rows::integrated);
  }
  run.find_symmetry();
  run.scale_and_merge(options.step_files);
}

}  // namespace

Report run_process(const Options& options) {
  Run run(options);
  run.prepare_device();
  return run.conclude([&] {
    if (options.model.is_given()) run.load_models();
    run.load_reference();
    options.follow ? run.follow_images(*options.follow) : run.load_images();
    const bool has_stills = run.has_stills();
    if (has_stills) run.process_stills();
    if (options.ranks != nullptr) options.ranks->leave();
    if (!run.is_leader()) return;
    has_stills ? run.merge_stills() : process_sweeps(run, options);
    if (!options.model.is_given()) return;
    run.place_model(true);
    run.refine_and_map();
  });
}

Report run_import(const Options& options) {
  Run run(options);
  return run.conclude([&] {
    run.load_images();
    run.save("imported", "", Rows::none);
  });
}

Report run_spots(const Options& options) {
  Run run(options);
  run.prepare_device();
  return run.conclude([&] {
    run.load_images();
    run.find_spots();
    run.picture_spots();
    // Beside an imported.expt that was the input, the list takes the name of its spots.
    std::error_code error;
    const bool is_input = std::filesystem::equivalent(options.inputs.front(),
                                                      options.output / "imported.expt", error);
    run.save(is_input ? "strong" : "imported", "strong", Rows::spots);
  });
}

Report run_index(const Options& options) {
  Run run(options);
  return run.conclude([&] {
    if (options.inputs.size() == 1 && !Run::is_step_file(options.inputs.front())) {
      run.index_vectors();
      return;
    }
    run.load_step_files(Rows::spots);
    run.has_stills() ? run.index_stills() : run.index();
    run.save("indexed", "indexed", Rows::spots);
  });
}

Report run_refine(const Options& options) {
  return run_step(options, Rows::spots, [](Run& run) {
    run.refine();
    run.save("refined", "refined", Rows::spots);
  });
}

Report run_predict(const Options& options) { return run_step(options, Rows::none, &Run::predict); }

Report run_integrate(const Options& options) {
  return run_step(options, Rows::spots, [](Run& run) {
    run.integrate();
    run.save("integrated", "integrated", Rows::integrated);
  });
}

Report run_symmetry(const Options& options) {
  return run_step(options, Rows::integrated, [](Run& run) {
    run.require_geometry();
    run.find_symmetry();
    run.save("symmetrized", "symmetrized", Rows::integrated);
  });
}

Report run_scale(const Options& options) {
  return run_step(options, Rows::integrated, [](Run& run) {
    run.find_symmetry();
    run.scale_and_merge(true);
  });
}

Report run_validate(const Options& options) { return run_model_step(options, false); }

Report run_mr(const Options& options) { return run_model_step(options, true); }

}  // namespace harker
