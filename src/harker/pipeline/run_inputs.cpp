// How sweeps come into a run.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/formats/dials/dials_expt.h"
#include "harker/formats/dials/dials_refl.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/import/images.h"
#include "harker/formats/images/mask_file.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/formats/reflections/unmerged_file.h"
#include "harker/index/lattice_fit.h"
#include "harker/pipeline/run.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

bool is_expt(const fs::path& path) {
  return plain_name(path).ends_with(".expt") || plain_name(path).ends_with(".json");
}
bool is_refl(const fs::path& path) { return plain_name(path).ends_with(".refl"); }

std::vector<Sweep> sweeps_in(const fs::path& list, const fs::path& table, Run::Rows rows) {
  std::vector<Sweep> sweeps;
  for (Experiment& experiment : read_expt(list)) sweeps.push_back({std::move(experiment)});
  if (rows == Run::Rows::spots) read_spots(table, sweeps);
  if (rows == Run::Rows::integrated) read_integrated(table, sweeps);
  return sweeps;
}

}  // namespace

bool Run::is_step_file(const fs::path& path) { return is_expt(path) || is_refl(path); }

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
  if (experiment.has_geometry) experiment.check(source);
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

void Run::add_header(const SweepHeader& header) {
  if (!header.faults.empty()) {
    report_.warnings.push_back(
        {"frames_unreadable",
         fmt::format(
             "{} of the files could not be read and were left out: {}", header.faults.size(),
             fmt::join(std::span(header.faults).first(std::min<size_t>(header.faults.size(), 10)),
                       "; "))});
  }
  std::vector<std::string> absent =
      options_.geometry ? std::vector<std::string>() : options_.overrides.absent_of(header.lacks);
  if (options_.stills.is_forced) std::erase(absent, "--oscillation");
  if (!absent.empty()) {
    throw InputError(
        header.experiment.images.path,
        fmt::format("its header does not describe the experiment: give {}, or an XDS.INP",
                    fmt::join(absent, ", ")));
  }
  for (const std::string& text : header.notes) note(text);
  // What the user says replaces what an XDS.INP says, cell and group together.
  if (!options_.known.cell && !options_.known.group) options_.known = header.known;
  header_range_ = {header.d_min, header.d_max};
  add_sweep({header.experiment}, header.experiment.images.path, header.stills);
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
      add_header(header);
    }
  });
}

void Run::load_step_files(Rows rows) {
  std::vector<fs::path> lists, tables, foreign;
  for (const fs::path& input : options_.inputs) {
    if (!is_step_file(input) && rows != Rows::integrated) {
      throw InputError(input, "this command reads .expt and .refl files");
    }
    auto& others = is_refl(input) ? tables : foreign;
    (is_expt(input) ? lists : others).push_back(input);
  }
  if ((lists.empty() && foreign.empty()) || (rows != Rows::none && tables.size() != lists.size())) {
    throw InputError(options_.inputs.at(0),
                     fmt::format("this command needs an .expt and a .refl file, or several such "
                                 "pairs, but has {} and {}",
                                 lists.size(), tables.size()));
  }
  timed("import", [&](const Progress&) {
    for (size_t i = 0; i < lists.size(); ++i) {
      const fs::path table = i < tables.size() ? tables[i] : "";
      for (Sweep& sweep : sweeps_in(lists[i], table, rows)) add_sweep(std::move(sweep), lists[i]);
    }
    if (rows == Rows::spots) share_lattices();
    for (const fs::path& path : foreign) load_unmerged(path);
  });
}

void Run::require_rotation() const {
  for (const Sweep& sweep : sweeps_) {
    if (sweep.experiment.scan.width > 0 || !sweep.experiment.has_geometry) continue;
    throw InputError(sweep.experiment.images.path,
                     "these frames are stills (the crystal does not turn), and this step is for "
                     "rotation sweeps: use `harker process`");
  }
}

void Run::require_geometry() const {
  for (const Sweep& sweep : sweeps_) {
    if (!sweep.experiment.has_geometry) {
      throw InputError(sweep.experiment.images.path,
                       "it has no geometry to write step files with: use `harker scale`");
    }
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
  report_survey(n, survey);
  images.mask = std::move(survey.mask);
  images.background = std::move(survey.background);
  return images;
}

void Run::load_unmerged(const fs::path& path) {
  UnmergedFile file = read_unmerged(path, given_.cell ? given_ : options_.known);
  for (const std::string& text : file.notes) note(text);
  for (Sweep& sweep : file.sweeps) add_sweep(std::move(sweep), path);
}

// DIALS gives each lattice of a sweep an experiment of its own.
void Run::share_lattices() {
  for (Sweep& sweep : sweeps_) {
    Experiment& own = sweep.experiment;
    if (!own.crystal || !own.other_lattices.empty() || own.scan.width == 0) continue;
    for (const Sweep& other : sweeps_) {
      const Experiment& e = other.experiment;
      const bool is_same_sweep = e.images.path == own.images.path &&
                                 e.scan.frames.first == own.scan.frames.first &&
                                 e.scan.frames.last == own.scan.frames.last;
      if (&e == &own || !e.crystal || !is_same_sweep) continue;
      const Crystal& crystal = e.indexed_crystal();
      if (!is_same_lattice(crystal.basis.inverse(), own.indexed_crystal().basis.inverse(), 0.002)) {
        own.other_lattices.push_back({crystal});
      }
    }
  }
}

void Run::load_reference() {
  if (!options_.reference) return;
  timed("import", [&](const Progress&) {
    const MergedData& data = reference_.emplace(read_merged(*options_.reference).data);
    const auto& group = options_.known.group;
    if (group && group->laue_group() != data.group.laue_group()) {
      throw InputError(*options_.reference, fmt::format("it is in {}, which does not go with {}",
                                                        data.group.name(), group->name()));
    }

    given_ = std::exchange(options_.known, {data.cell, group.value_or(data.group)});
  });
}

}  // namespace harker
