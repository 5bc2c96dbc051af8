#include "harker/pipeline/simulate_command.h"

#include "harker/core/parallel.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/images/frame_template.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/models/model_file.h"
#include "harker/formats/reflections/writers.h"
#include "harker/simulate/invented_protein.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

fs::path write_images(const SimulationOptions& options, SimulatedFormat format,
                      const fs::path& folder) {
  const SimulatedSweep sweep(options);
  prepare_folder(folder);
  const Experiment header = sweep.header();
  const fs::path images =
      folder / (format == SimulatedFormat::nxmx ? "sweep_master.h5" : "sweep_#####.cbf");
  if (format == SimulatedFormat::nxmx) {
    write_nxmx(images, header, sweep);
  } else {
    parallel_for(options.frames, [&](size_t i) {
      const int number = static_cast<int>(i) + 1;
      Frame frame;
      sweep.read(number, frame);
      write_minicbf(FrameTemplate(images).file(number), header, number, frame);
    });
  }
  write_truth(sweep, options, folder);
  Experiment truth = sweep.experiment();
  truth.images = {fs::absolute(images), format == SimulatedFormat::nxmx};
  if (options.width == 0) truth.crystal.reset();
  write_expt(folder / "truth.expt", {&truth});
  return images;
}

}  // namespace

void write_truth(const SimulatedSweep& sweep, const SimulationOptions& options,
                 const fs::path& folder) {
  const Experiment& experiment = sweep.experiment();
  const double reach = experiment.detector.max_inverse_d(experiment.beam.s0());
  std::vector<MergedReflection> truth;
  for (const Miller& hkl : options.group.unique_reflections(options.cell, 0, square(reach))) {
    const Measured intensity{sweep.true_intensity(hkl), 0};
    const Measured amplitude{std::sqrt(intensity.value), 0};
    truth.push_back({hkl, intensity, intensity, intensity, amplitude, amplitude, amplitude});
  }
  prepare_folder(folder);
  write_merged_mtz(folder / "truth.mtz", options.group, options.cell, options.wavelength, truth);
}

SimulationOptions with_structure(SimulationOptions options, bool is_merged,
                                 const fs::path& folder) {
  if (options.atoms == 0) {
    if (is_merged) throw InputError("merged data are simulated from a structure: give --atoms");
    return options;
  }
  options.add_structure(is_merged ? options.d_min : options.d_min / 1.5);
  prepare_folder(folder);
  write_pdb(folder / "truth.pdb", options.structure->truth);
  write_pdb(folder / "search.pdb", options.structure->search);
  write_whole(folder / "ligand.cif", invented_ligand_dictionary());
  return options;
}

fs::path run_simulate(const SimulationOptions& given, SimulatedFormat format,
                      const fs::path& folder) {
  const bool is_merged = format == SimulatedFormat::merged;
  const SimulationOptions options = with_structure(given, is_merged, folder);
  if (!is_merged) return write_images(options, format, folder);
  // The noise is that of ten observations, each over twenty pixels of background.
  const MergedData data =
      options.structure->measured(10 * options.photons, 200 * options.background, options.seed);
  write_merged_mtz(folder / "data.mtz", data.group, data.cell, options.wavelength,
                   data.reflections);
  return folder / "data.mtz";
}

}  // namespace harker
