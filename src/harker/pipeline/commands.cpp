#include "harker/pipeline/commands.h"

#include "harker/core/parallel.h"
#include "harker/formats/cbf.h"
#include "harker/formats/dials_expt.h"
#include "harker/formats/frame_template.h"
#include "harker/formats/mtz.h"
#include "harker/formats/nxmx.h"
#include "harker/pipeline/run.h"

namespace harker {
namespace {

using Rows = Run::Rows;

// A step that reads step files.
Report run_step(const Options& options, Rows rows, const std::function<void(Run&)>& step) {
  Run run(options);
  return run.conclude([&] {
    run.load_step_files(rows);
    run.require_rotation();
    step(run);
  });
}

void write_truth(const SimulatedSweep& sweep, const SimulationOptions& options,
                 const std::filesystem::path& path) {
  const Experiment& experiment = sweep.experiment();
  const double reach = experiment.detector.resolution_reach(experiment.beam.s0());
  std::vector<MergedReflection> truth;
  for (const Miller& hkl : options.group.unique_reflections(options.cell, 0, square(reach))) {
    const Measured intensity{sweep.true_intensity(hkl), 0};
    const Measured amplitude{std::sqrt(intensity.value), 0};
    truth.push_back({hkl, intensity, intensity, intensity, amplitude, amplitude, amplitude});
  }
  write_merged_mtz(path, options.group, options.cell, options.wavelength, truth);
}

}  // namespace

Report run_process(const Options& options) {
  Run run(options);
  run.prepare_device();
  const auto keep = [&](const char* expt, const char* refl, Rows rows) {
    if (options.step_files) run.save(expt, refl, rows);
  };
  return run.conclude([&] {
    run.load_images();
    run.require_rotation();
    run.find_spots();
    keep("imported", "strong", Rows::spots);
    run.index();
    keep("indexed", "indexed", Rows::spots);
    run.refine();
    keep("refined", "refined", Rows::spots);
    run.integrate();
    keep("integrated", "integrated", Rows::integrated);
    run.find_symmetry();
    run.scale_and_merge(options.step_files);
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
    // Beside an imported.expt that was the input, the list takes the name of its spots.
    std::error_code error;
    const bool is_input = std::filesystem::equivalent(options.inputs.front(),
                                                      options.output / "imported.expt", error);
    run.save(is_input ? "strong" : "imported", "strong", Rows::spots);
  });
}

Report run_index(const Options& options) {
  return run_step(options, Rows::spots, [](Run& run) {
    run.index();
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

std::filesystem::path run_simulate(const SimulationOptions& options, ImageFormat format,
                                   const std::filesystem::path& folder) {
  const SimulatedSweep sweep(options);
  prepare_folder(folder);
  const Experiment header = sweep.header();
  const std::filesystem::path images =
      folder / (format == ImageFormat::nxmx ? "sweep_master.h5" : "sweep_#####.cbf");
  if (format == ImageFormat::nxmx) {
    write_nxmx(images, header, sweep);
  } else {
    parallel_for(options.frames, [&](size_t i) {
      const int number = static_cast<int>(i) + 1;
      Frame frame;
      sweep.read(number, frame);
      write_minicbf(FrameTemplate(images).file(number), header, number, frame);
    });
  }
  write_truth(sweep, options, folder / "truth.mtz");
  Experiment truth = sweep.experiment();
  truth.images = {std::filesystem::absolute(images), format == ImageFormat::nxmx};
  write_expt(folder / "truth.expt", {&truth});
  return images;
}

}  // namespace harker
