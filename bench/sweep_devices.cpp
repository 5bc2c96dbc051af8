// Times each kernel, and a whole sweep, on a device and on the CPU path in one run.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "comparison.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/images/nxmx.h"
#include "harker/index/cell_search.h"
#include "harker/index/fft_search.h"
#include "harker/index/index.h"
#include "harker/integrate/integrate.h"
#include "harker/integrate/learn_profile.h"
#include "harker/pipeline/jobs.h"
#include "harker/pipeline/simulate_command.h"
#include "harker/spots/find_spots.h"

namespace harker::bench {
namespace {

namespace fs = std::filesystem;

void compare_steps(Comparison& comparison, const fs::path& master) {
  const fs::path folder = master.parent_path() / "steps";
  run_process({.inputs = {master},
               .output = folder,
               .device = {DeviceRequest::Kind::cpu},
               .integration = {.step_files = true}});
  Sweep sweep{read_expt(folder / "refined.expt").front()};
  const Experiment& experiment = sweep.experiment;
  const auto source = open_nxmx_frames(master);
  const SweepFrames frames(*source, experiment.scan);
  const PixelMask mask = source->mask();
  comparison.step_row("unpack, threshold and join", [&](Accelerator* accelerator) {
    sweep.spots = find_spots(experiment, frames, mask, {.accelerator = accelerator});
  });

  std::vector<Vec3> points;
  points.reserve(sweep.spots.size());
  for (const Spot& spot : sweep.spots) {
    points.push_back(experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z));
  }
  std::ranges::sort(points, {}, &Vec3::length);
  comparison.step_row("3D FFT search", [&](Accelerator* a) { periods_by_3d_fft(points, 200, a); });
  comparison.step_row("1D FFT search", [&](Accelerator* a) { periods_by_1d_fft(points, 200, a); });
  comparison.step_row("200 known-cell searches", [&](Accelerator* a) {
    const SampleScorer scorer(a);
    const auto inner = std::span(points).first(std::min<size_t>(points.size(), 250));
    parallel_for(200, [&](size_t) { search_known_cell(inner, {58, 58, 150}, scorer); });
  });

  assign_indices(experiment, sweep.spots);
  const ProfileModel model = learn_profile({experiment, sweep.spots}, frames, mask);
  std::vector<Prediction> predictions;
  comparison.step_row("prediction", [&](Accelerator* accelerator) {
    predictions =
        predict_reflections(experiment, {.curve = model.curve, .accelerator = accelerator});
  });
  comparison.step_row("partials, capped at 500", [&](Accelerator* accelerator) {
    partials_by_frame(experiment, model.curve, predictions, 500, accelerator);
  });
  comparison.step_row("unpack and integrate", [&](Accelerator* accelerator) {
    integrate(experiment, model, frames, mask, {.accelerator = accelerator});
  });
}

// Runs the program as a user would, so that the time includes starting the driver.
void compare_whole_runs(const fs::path& master, const std::vector<std::string>& devices) {
  const fs::path program = fs::read_symlink("/proc/self/exe").parent_path() / "harker";
  const auto seconds_on = [&](const std::string& device) {
    const std::string command =
        fmt::format("'{}' process '{}' -q -o '{}/out' --device {}", program.string(),
                    master.string(), master.parent_path().string(), device);
    return best_seconds(3, [&] {
      // NOLINTNEXTLINE(bugprone-command-processor): our own program, on our own files
      if (std::system(command.c_str()) != 0) throw std::runtime_error("failed: " + command);
    });
  };
  const double on_cpu = seconds_on("cpu");
  for (const std::string& device : devices) {
    const double on_device = seconds_on(device);
    fmt::print("{:<32}{:10.4f}{:12.4f}{:7.2f}\n", "whole run, --device " + device, on_cpu,
               on_device, on_cpu / on_device);
  }
}

}  // namespace

void compare_devices(const Device& device, const fs::path& scratch) {
  // A device that is no GPU gets a small sweep: its figures show only that the benchmark works.
  const bool is_gpu = device.info().is_gpu;
  const SimulationOptions options{.cell = {58, 58, 150, 90, 90, 90},
                                  .d_min = is_gpu ? 1.6 : 4,
                                  .pixels = is_gpu ? 2112 : 640,
                                  .frames = is_gpu ? 900 : 60,
                                  .width = is_gpu ? 0.2 : 0.5};
  fmt::print("{0} frames of {1} x {1} pixels\n\n", options.frames, options.pixels);
  const fs::path master = run_simulate(options, SimulatedFormat::nxmx, scratch);
  Comparison comparison(device);
  compare_steps(comparison, master);
  std::vector<std::string> requests{device.info().label()};
  if (is_gpu) requests.emplace_back("auto");
  compare_whole_runs(master, requests);
  comparison.print_kernels();
}

}  // namespace harker::bench

int main(int argc, char** argv) {
  const auto scratch =
      std::filesystem::temp_directory_path() / fmt::format("harker-bench-{}", getpid());
  const int status = harker::bench::run_on_device(argc, argv, [&](const harker::Device& device) {
    harker::bench::compare_devices(device, scratch);
  });
  std::error_code ignored;
  std::filesystem::remove_all(scratch, ignored);
  return status;
}
