// A run's bookkeeping and its files. The steps themselves are in run_steps.cpp.
#include "harker/pipeline/run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harker/formats/dials_expt.h"
#include "harker/formats/dials_refl.h"
#include "harker/formats/file_io.h"
#include "harker/formats/images.h"
#include "harker/formats/mask_file.h"
#include "harker/spots/survey.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

bool is_expt(const fs::path& path) {
  return plain_name(path).ends_with(".expt") || plain_name(path).ends_with(".json");
}
bool is_refl(const fs::path& path) { return plain_name(path).ends_with(".refl"); }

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

const GeometryFile* Run::geometry() {
  if (options_.geometry && !geometry_) geometry_.emplace(*options_.geometry);
  return geometry_ ? &*geometry_ : nullptr;
}

void Run::add_sweep(Sweep sweep, const fs::path& source,
                    std::shared_ptr<const StillSource> stills) {
  Experiment& experiment = sweep.experiment;
  if (geometry() != nullptr && !stills) {
    for (const std::string& text : geometry()->apply(experiment)) note(text);
  }
  if (options_.stills.is_forced) experiment.scan.width = 0;
  Overrides overrides = options_.overrides;
  // Events have taken these already, and their frames are in units of their own.
  if (stills) overrides.gain = overrides.wavelength = std::nullopt;
  for (const std::string& text : overrides.apply(experiment)) note(text);
  experiment.check(source);
  if (const auto& mask = options_.overrides.mask) apply_mask_file(*mask, experiment.detector);
  const Scan& scan = experiment.scan;
  const auto is_unwanted = [&](double z) {
    const int frame = static_cast<int>(std::floor(z)) + 1;
    return scan.is_excluded(frame) || (options_.overrides.frames && !scan.frames.contains(frame));
  };
  std::erase_if(sweep.spots, [&](const Spot& spot) { return is_unwanted(spot.z); });
  std::erase_if(sweep.reflections, [&](const Reflection& r) { return is_unwanted(r.predicted.z); });
  // Step files tie rows to experiments by identifiers, which must therefore differ.
  while (experiment.identifier.empty() || !identifiers_.insert(experiment.identifier).second) {
    experiment.identifier += '+';
  }

  places_.push_back(report_.sweeps.size());
  report_.sweeps.push_back({experiment});
  images_.push_back({std::move(stills)});
  sweeps_.push_back(std::move(sweep));
}

void Run::load_images() {
  if (std::ranges::all_of(options_.inputs, is_expt)) {
    load_step_files(Rows::none);
    for (Sweep& sweep : sweeps_) sweep.experiment.crystal.reset();
    return;
  }
  timed("import", [&](const Progress&) {
    std::optional<CrystfelGeom> geom;
    if (crystfel_geom() != nullptr) {
      geom = crystfel_geom()->overridden(options_.overrides.gain, options_.overrides.wavelength);
    }
    for (const SweepHeader& header : read_headers(options_.inputs, geom ? &*geom : nullptr)) {
      if (!header.faults.empty()) {
        report_.warnings.push_back(
            {"frames_unreadable",
             fmt::format(
                 "{} of the files could not be read and were left out: {}", header.faults.size(),
                 fmt::join(
                     std::span(header.faults).first(std::min<size_t>(header.faults.size(), 10)),
                     "; "))});
      }
      for (const std::string& text : header.notes) note(text);
      // What the user says replaces what an XDS.INP says, cell and group together.
      if (!options_.known.cell && !options_.known.group) options_.known = header.known;
      header_range_ = {header.d_min, header.d_max};
      add_sweep({header.experiment}, header.experiment.images.path, header.stills);
    }
  });
}

void Run::load_step_files(Rows rows) {
  std::vector<fs::path> lists, tables;
  for (const fs::path& input : options_.inputs) {
    if (!is_expt(input) && !is_refl(input)) {
      throw InputError(input, "this command reads .expt and .refl files");
    }
    (is_expt(input) ? lists : tables).push_back(input);
  }
  if (lists.empty() || (rows != Rows::none && tables.size() != lists.size())) {
    throw InputError(options_.inputs.at(0),
                     fmt::format("this command needs an .expt and a .refl file, or several such "
                                 "pairs, but has {} and {}",
                                 lists.size(), tables.size()));
  }
  timed("import", [&](const Progress&) {
    for (size_t i = 0; i < lists.size(); ++i) {
      std::vector<Sweep> sweeps;
      for (Experiment& experiment : read_expt(lists[i])) sweeps.push_back({std::move(experiment)});
      if (rows == Rows::spots) read_spots(tables[i], sweeps);
      if (rows == Rows::integrated) read_integrated(tables[i], sweeps);
      for (Sweep& sweep : sweeps) add_sweep(std::move(sweep), lists[i]);
    }
  });
}

void Run::require_rotation() const {
  for (const Sweep& sweep : sweeps_) {
    if (sweep.experiment.scan.width > 0) continue;
    throw InputError(sweep.experiment.images.path,
                     "these frames are stills (the crystal does not turn), and this step is for "
                     "rotation sweeps: use `harker process`");
  }
}

Run::Images& Run::images_of(size_t n) {
  Images& images = images_[places_[n]];
  if (images.source) return images;
  Experiment& experiment = sweeps_[n].experiment;
  images.source = images.stills;
  if (!images.source) images.source = open_frames(experiment);
  images.frames = std::make_unique<SweepFrames>(*images.source, experiment.scan);
  Survey survey = survey_frames(experiment, *images.frames, options_.find_shadows);
  images.mask = std::move(survey.mask);
  report_of(n).shadowed_pixels = survey.shadowed_pixels;
  if (const auto text = survey.note()) note(*text);
  return images;
}

void Run::note(const std::string& text) {
  if (std::ranges::find(report_.notes, text) == report_.notes.end()) report_.notes.push_back(text);
}

void Run::warn(size_t n, const Warning& warning) {
  const std::string prefix = report_.sweeps.size() > 1 ? fmt::format("Sweep {}: ", n + 1) : "";
  report_.warnings.push_back({warning.code, prefix + warning.message});
}

void Run::timed(const std::string& step, const std::function<void(const Progress&)>& work) {
  auto& seconds = report_.seconds;
  const auto place =
      std::ranges::find(seconds, step, [](const auto& entry) { return entry.first; }) -
      seconds.begin();
  if (place == std::ssize(seconds)) seconds.emplace_back(step, 0);
  if (step != "import" && step != "write") report_.devices.try_emplace(step, "cpu");
  const Progress progress =
      options_.progress ? std::bind_front(options_.progress, step) : Progress();
  if (progress) progress(0);
  const Stopwatch stopwatch;
  try {
    work(progress);
  } catch (const NoResult&) {
    seconds[place].second += stopwatch.seconds();
    throw;
  }
  seconds[place].second += stopwatch.seconds();
}

void Run::each_sweep(const std::string& step,
                     const std::function<void(size_t, const Progress&)>& work) {
  timed(step, [&](const Progress& progress) {
    const auto total = static_cast<double>(sweeps_.size());
    for (size_t n = 0, done = 0; n < sweeps_.size(); ++done) {
      try {
        work(n, stage_of(progress, static_cast<double>(done) / total,
                         static_cast<double>(done + 1) / total));
        report_of(n).experiment = sweeps_[n].experiment;
        ++n;
      } catch (const NoResult& failure) {
        if (sweeps_.size() == 1) throw;
        warn(places_[n], {"sweep_left_out", failure.what()});
        sweeps_.erase(sweeps_.begin() + static_cast<ptrdiff_t>(n));
        places_.erase(places_.begin() + static_cast<ptrdiff_t>(n));
      }
    }
  });
}

void Run::write(const std::string& name, const std::function<void(const fs::path&)>& writer) {
  const fs::path path = options_.output / name;
  std::vector<fs::path> inputs = options_.model.files();
  inputs.insert(inputs.end(), options_.inputs.begin(), options_.inputs.end());
  for (const auto& other : {options_.geometry, options_.reference}) {
    if (other) inputs.push_back(*other);
  }
  for (const fs::path& input : inputs) {
    if (std::error_code error; fs::equivalent(input, path, error)) {
      throw InputError(path,
                       "it is an input, and would be overwritten: choose another folder with -o");
    }
  }
  timed("write", [&](const Progress&) { writer(path); });
  std::vector<std::string>& files = report_.files;
  if (std::ranges::count(files, name) + std::ranges::count(files, path.string()) > 0) return;
  files.push_back(files.empty() ? path.string() : name);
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
  record_devices();
  write("report.json", [&](const fs::path& path) { write_whole(path, report_json(report_)); });
  return std::move(report_);
}

}  // namespace harker
