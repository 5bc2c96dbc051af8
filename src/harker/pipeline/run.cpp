// A run's bookkeeping and its files. Its inputs and its steps are in the other run_*.cpp.
#include "harker/pipeline/run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ctime>

#include "harker/core/memory.h"
#include "harker/core/parallel.h"
#include "harker/core/side_by_side.h"
#include "harker/formats/dials/dials_expt.h"
#include "harker/formats/dials/dials_refl.h"
#include "harker/formats/bytes/file_io.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// Each thread holds a frame or two, and the survey three sums.
int threads_that_fit(const Detector& detector) {
  double pixels = 0;
  for (const Panel& panel : detector.panels) pixels += 1.0 * panel.width * panel.height;
  return static_cast<int>(std::clamp(
      (0.7 * static_cast<double>(available_memory()) - 11 * pixels) / (12 * pixels + 8e6), 1.0,
      1e6));
}

}  // namespace

Run::Run(Options options) : options_(std::move(options)) {
  report_.command = options_.command;
  // A device that is named and cannot be had is an error, and at once.
  if (options_.device.kind == DeviceRequest::Kind::named) accelerator();
}

void Run::prepare_device() {
  if (accelerator_.valid()) return;
  accelerator_ =
      std::async(std::launch::async, [wanted = options_.device, open = options_.open_device] {
        return open ? std::make_unique<Accelerator>(*open) : std::make_unique<Accelerator>(wanted);
      });
}

Accelerator* Run::accelerator() {
  prepare_device();
  return accelerator_.get().get();
}

void Run::record_devices() {
  if (!accelerator_.valid()) return;
  const Accelerator& used = *accelerator();
  for (const auto& [step, place] : used.places()) report_.devices[step] = place;
  if (const auto warning = used.warning()) report_.warnings.push_back(*warning);
  if (const auto& device = used.device()) report_.device = device->info();
}

void Run::note(const std::string& text) {
  if (std::ranges::find(report_.notes, text) == report_.notes.end()) report_.notes.push_back(text);
}

void Run::warn(std::optional<size_t> place, const Warning& warning) {
  const std::string prefix =
      place && report_.sweeps.size() > 1 ? fmt::format("Sweep {}: ", *place + 1) : "";
  for (Warning& earlier : report_.warnings) {
    if (earlier.code != warning.code || !earlier.message.starts_with(prefix)) continue;
    earlier.message += " " + warning.message;
    return;
  }
  report_.warnings.push_back({warning.code, prefix + warning.message});
}

void Run::warn_once(const Warning& warning) {
  if (std::ranges::count(report_.warnings, warning.code, &Warning::code) == 0) {
    report_.warnings.push_back(warning);
  }
}

void Run::leave_out(size_t n, const std::string& why) {
  const auto count = static_cast<double>(sweeps_.size());
  repaired(n, {"sweep_left_out", why}, "sweeps in use", {count}, {count - 1});
  images_[places_[n]].mask = {};
  report_of(n).scales = {};
  sweeps_.erase(sweeps_.begin() + static_cast<ptrdiff_t>(n));
  places_.erase(places_.begin() + static_cast<ptrdiff_t>(n));
}

void Run::timed(const std::string& step, const std::function<void(const Progress&)>& work) {
  std::vector<StepTime>& steps = report_.steps;
  const auto place = std::ranges::find(steps, step, &StepTime::name) - steps.begin();
  if (place == std::ssize(steps)) steps.push_back({step});
  if (step != "import" && step != "wait" && step != "write") {
    report_.devices.try_emplace(step, "cpu");
  }
  const Progress progress =
      options_.progress ? std::bind_front(options_.progress, step) : Progress();
  if (progress) progress(0);
  const Stopwatch stopwatch;
  const auto record = [&, cpu = std::clock(), shared = seconds_in_parallel()] {
    steps[place].seconds += stopwatch.seconds();
    steps[place].cpu_seconds += static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC;
    steps[place].serial_seconds += stopwatch.seconds() - (seconds_in_parallel() - shared);
  };
  try {
    work(progress);
  } catch (const NoResult&) {
    record();
    throw;
  }
  record();
}

void Run::each_sweep(const std::string& step,
                     const std::function<void(size_t, const Progress&)>& work) {
  timed(step, [&](const Progress& progress) {
    const auto total = static_cast<double>(sweeps_.size());
    for (size_t n = 0, done = 0; n < sweeps_.size(); ++done) {
      try {
        const Progress stage = stage_of(progress, static_cast<double>(done) / total,
                                        static_cast<double>(done + 1) / total);
        const int fitting = threads_that_fit(sweeps_[n].experiment.detector);
        with_threads(fitting < thread_count() ? fitting : 0, [&] { work(n, stage); });
        report_of(n).experiment = sweeps_[n].experiment;
        ++n;
      } catch (const NoResult& failure) {
        if (sweeps_.size() == 1) throw;
        leave_out(n, failure.what());
      }
    }
  });
}

bool Run::is_input(const fs::path& path) const {
  std::vector<fs::path> inputs = options_.model.files();
  inputs.insert(inputs.end(), options_.inputs.begin(), options_.inputs.end());
  for (const auto& other : {options_.geometry, options_.reference, options_.overrides.mask}) {
    if (other) inputs.push_back(*other);
  }
  std::error_code error;
  return fs::exists(path, error) && std::ranges::any_of(inputs, [&](const fs::path& input) {
           return fs::equivalent(input, path, error);
         });
}

void Run::write(const std::vector<Output>& outputs) {
  std::vector<std::function<void()>> jobs;
  for (const Output& output : outputs) {
    const fs::path path = options_.output / output.name;
    if (is_input(path)) {
      throw InputError(path,
                       "it is an input, and would be overwritten: choose another folder with -o");
    }
    jobs.emplace_back(std::bind_front(output.write, path));
  }
  timed("write", [&](const Progress&) { side_by_side(jobs); });
  std::vector<std::string>& files = report_.files;
  for (const Output& output : outputs) {
    const std::string path = options_.output / output.name;
    if (std::ranges::count(files, output.name) + std::ranges::count(files, path) > 0) continue;
    files.push_back(files.empty() ? path : output.name);
  }
}

void Run::save(const std::string& expt_name, const std::string& refl_name, Rows rows) {
  std::vector<const Experiment*> experiments;
  experiments.reserve(sweeps_.size());
  for (const Sweep& sweep : sweeps_) experiments.push_back(&sweep.experiment);
  if (rows == Rows::spots) {
    write(refl_name + ".refl", [&](const fs::path& path) { write_spots(path, sweeps_); });
  }
  if (rows == Rows::integrated) {
    write(refl_name + ".refl", [&](const fs::path& path) { write_integrated(path, sweeps_); });
  }
  write(expt_name + ".expt", [&](const fs::path& path) { write_expt(path, experiments); });
}

ResolutionRange Run::range() const {
  return {options_.range.d_min ? options_.range.d_min : header_range_.d_min,
          options_.range.d_max ? options_.range.d_max : header_range_.d_max};
}

Report Run::conclude(const std::function<void()>& steps) {
  prepare_folder(options_.output);
  try {
    steps();
  } catch (const NoResult& failure) {
    report_.failure = {failure.code(), failure.what()};
  }
  if (options_.ranks != nullptr) options_.ranks->leave();
  if (!is_leader()) return {};
  for (size_t place = 0; place < images_.size(); ++place) {
    if (!images_[place].frames) continue;
    for (const Warning& warning : images_[place].frames->warnings()) warn(place, warning);
  }
  if (report_.symmetry) {
    std::ranges::copy(report_.symmetry->warnings, std::back_inserter(report_.warnings));
  }
  record_devices();
  write("report.html", [&](const fs::path& path) { write_whole(path, report_html(report_)); });
  write("report.json", [&](const fs::path& path) { write_whole(path, report_json(report_)); });
  return std::move(report_);
}

}  // namespace harker
