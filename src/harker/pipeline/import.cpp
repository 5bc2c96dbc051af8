#include "harker/pipeline/import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/dials/refl.h"
#include "harker/formats/import/images.h"
#include "harker/formats/import/mask_file.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/formats/reflections/unmerged_file.h"
#include "harker/index/lattice_fit.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

bool is_expt(const fs::path& path) {
  return plain_name(path).ends_with(".expt") || plain_name(path).ends_with(".json");
}
bool is_refl(const fs::path& path) { return plain_name(path).ends_with(".refl"); }

// Applies the geometry file and the overrides, and notes each change. Errors name `source`.
void correct(SweepHeader& header, const fs::path& source, const ImportOptions& options,
             const GeometryFile* geometry) {
  Experiment& experiment = header.experiment;
  Overrides overrides = options.overrides;
  if (header.stills) {
    // Event files were opened with the geometry file, the gain and the wavelength already.
    overrides.gain = overrides.wavelength = std::nullopt;
  } else if (geometry != nullptr) {
    std::ranges::move(geometry->apply(experiment), std::back_inserter(header.notes));
  }
  if (options.as_stills) experiment.scan.width = 0;
  std::ranges::move(overrides.apply(experiment), std::back_inserter(header.notes));
  if (experiment.has_geometry) experiment.check(source);
  if (overrides.mask) apply_mask_file(*overrides.mask, experiment.detector);
}

// Step files tie their rows to experiments by identifiers, which must therefore differ.
void make_identifiers_unique(std::vector<Sweep>& sweeps) {
  std::set<std::string> taken;
  for (Sweep& sweep : sweeps) {
    std::string& identifier = sweep.experiment.identifier;
    while (identifier.empty() || !taken.insert(identifier).second) identifier += '+';
  }
}

// Adds a sweep that has spots or reflections, without those on frames that the user leaves out.
void add_with_rows(Dataset& dataset, Sweep sweep, const fs::path& source,
                   const ImportOptions& options, Log& log) {
  SweepHeader header{std::move(sweep.experiment)};
  correct(header, source, options, dataset.prior.geometry.get());
  log.note(header.notes);
  sweep.experiment = std::move(header.experiment);
  const Scan& scan = sweep.experiment.scan;
  const auto is_unwanted = [&](double z) {
    const int frame = static_cast<int>(std::floor(z)) + 1;
    return scan.is_excluded(frame) || (options.overrides.frames && !scan.frames.contains(frame));
  };
  std::erase_if(sweep.spots, [&](const Spot& spot) { return is_unwanted(spot.z); });
  std::erase_if(sweep.reflections, [&](const Reflection& r) { return is_unwanted(r.predicted.z); });
  dataset.records.push_back({dataset.sweeps.size()});
  dataset.sweeps.push_back(std::move(sweep));
}

std::vector<Sweep> read_step_files(const fs::path& expt, const fs::path& refl, ReflRows rows) {
  std::vector<Sweep> sweeps;
  for (Experiment& experiment : read_expt(expt)) sweeps.push_back({std::move(experiment)});
  if (rows == ReflRows::spots) read_spots(refl, sweeps);
  if (rows == ReflRows::integrated) read_integrated(refl, sweeps);
  return sweeps;
}

// DIALS gives each lattice of a sweep an experiment of its own. This tells each of the others.
void share_lattices(std::vector<Sweep>& sweeps) {
  // Bases that agree to this fraction are one lattice that was listed twice.
  constexpr double kSameLattice = 0.002;
  for (Sweep& sweep : sweeps) {
    Experiment& own = sweep.experiment;
    if (!own.crystal || own.scan.width == 0) continue;
    for (const Sweep& other : sweeps) {
      const Experiment& e = other.experiment;
      const bool is_same_sweep = e.images.path == own.images.path &&
                                 e.scan.frames.first == own.scan.frames.first &&
                                 e.scan.frames.last == own.scan.frames.last;
      if (&e == &own || !e.crystal || !is_same_sweep) continue;
      const Crystal& crystal = e.indexed_crystal();
      const auto is_it = [&](const Crystal& known) {
        return is_same_lattice(crystal.basis.inverse(), known.basis.inverse(), kSameLattice);
      };
      if (is_it(own.indexed_crystal())) continue;
      const auto listed = std::ranges::find_if(own.other_lattices, is_it, &OtherLattice::crystal);
      (listed != own.other_lattices.end() ? *listed
                                          : own.other_lattices.emplace_back(OtherLattice{crystal}))
          .has_own_experiment = true;
    }
  }
}

Warning unreadable_files(std::span<const std::string> faults) {
  constexpr size_t kMaxNamed = 10;
  return {"frames_unreadable",
          fmt::format("{} of the files could not be read and were left out: {}", faults.size(),
                      fmt::join(faults.first(std::min(faults.size(), kMaxNamed)), "; "))};
}

}  // namespace

bool is_step_file(const fs::path& path) { return is_expt(path) || is_refl(path); }

PriorKnowledge read_prior(const ImportOptions& options, Context& context) {
  PriorKnowledge prior{options.known, options.range, options.range.d_min};
  if (!options.reference && !options.geometry) return prior;
  const TimedStep step(context, "import");
  if (options.reference) {
    prior.reference = std::make_shared<MergedData>(read_merged(*options.reference).data);
    const SpaceGroup& own = prior.reference->group;
    const SpaceGroup group = options.known.group.value_or(own);
    if (group.laue_group() != own.laue_group()) {
      throw InputError(*options.reference, fmt::format("it is in {}, which does not go with {}",
                                                       own.name(), group.name()));
    }
    prior.crystal = {prior.reference->cell, group};
  }
  if (options.geometry) prior.geometry = std::make_shared<GeometryFile>(*options.geometry);
  return prior;
}

SweepHeader corrected(SweepHeader header, const ImportOptions& options,
                      const GeometryFile* geometry) {
  const fs::path source = header.experiment.images.path;
  std::vector<std::string> absent = options.overrides.absent_of(header.missing_options);
  if (options.as_stills) std::erase(absent, "--oscillation");
  if (geometry == nullptr && !absent.empty()) {
    throw InputError(source, fmt::format("its header does not describe the experiment: give {}, "
                                         "or an XDS.INP, or a geometry file",
                                         fmt::join(absent, ", ")));
  }
  correct(header, source, options, geometry);
  return header;
}

std::vector<SweepHeader> describe_sweeps(const std::vector<fs::path>& inputs,
                                         const ImportOptions& options,
                                         const GeometryFile* geometry) {
  std::vector<SweepHeader> headers;
  if (std::ranges::all_of(inputs, is_expt)) {
    for (const fs::path& input : inputs) {
      for (Experiment& experiment : read_expt(input)) {
        correct(headers.emplace_back(SweepHeader{std::move(experiment)}), input, options, geometry);
      }
    }
    return headers;
  }
  std::optional<CrystfelGeom> geom;
  if (geometry != nullptr && geometry->crystfel() != nullptr) {
    geom = geometry->crystfel()->overridden(options.overrides.gain, options.overrides.wavelength);
  }
  headers = read_headers(inputs, geom ? &*geom : nullptr);
  for (SweepHeader& header : headers) header = corrected(std::move(header), options, geometry);
  return headers;
}

Dataset dataset_of(std::vector<SweepHeader> headers, PriorKnowledge prior, Log& log) {
  Dataset dataset;
  ResolutionRange from_headers;
  for (SweepHeader& header : headers) {
    if (!header.faults.empty()) log.warn(unreadable_files(header.faults));
    log.note(header.notes);
    // The user's cell or space group replaces both the cell and the group of an XDS.INP.
    if (!prior.crystal.cell && !prior.crystal.group) prior.crystal = header.known;
    from_headers = {header.d_min, header.d_max};
    dataset.records.push_back({dataset.sweeps.size(), std::move(header.stills)});
    dataset.sweeps.push_back({std::move(header.experiment)});
  }
  if (!prior.range.d_min) prior.range.d_min = from_headers.d_min;
  if (!prior.range.d_max) prior.range.d_max = from_headers.d_max;
  dataset.prior = std::move(prior);
  make_identifiers_unique(dataset.sweeps);
  return dataset;
}

Dataset import_images(const std::vector<fs::path>& inputs, const ImportOptions& options,
                      Context& context) {
  PriorKnowledge prior = read_prior(options, context);
  const TimedStep step(context, "import");
  std::vector<SweepHeader> headers = describe_sweeps(inputs, options, prior.geometry.get());
  for (SweepHeader& header : headers) header.experiment.crystal.reset();
  return dataset_of(std::move(headers), std::move(prior), context.log);
}

Dataset import_step_files(const std::vector<fs::path>& inputs, ReflRows rows,
                          const ImportOptions& options, Context& context) {
  Dataset dataset{read_prior(options, context)};
  std::vector<fs::path> expts, refls, foreign;
  for (const fs::path& input : inputs) {
    if (!is_step_file(input) && rows != ReflRows::integrated) {
      throw InputError(input, "this command reads .expt and .refl files");
    }
    auto& others = is_refl(input) ? refls : foreign;
    (is_expt(input) ? expts : others).push_back(input);
  }
  if ((expts.empty() && foreign.empty()) ||
      (rows != ReflRows::none && refls.size() != expts.size())) {
    throw InputError(inputs.at(0),
                     fmt::format("this command needs an .expt and a .refl file, or several such "
                                 "pairs, but has {} and {}",
                                 expts.size(), refls.size()));
  }
  const TimedStep step(context, "import");
  for (size_t i = 0; i < expts.size(); ++i) {
    for (Sweep& sweep : read_step_files(expts[i], i < refls.size() ? refls[i] : "", rows)) {
      add_with_rows(dataset, std::move(sweep), expts[i], options, context.log);
    }
  }
  if (rows == ReflRows::spots) share_lattices(dataset.sweeps);
  for (const fs::path& path : foreign) {
    // The user's cell is in the file's own indexing, which the reference's need not be.
    UnmergedFile file =
        read_unmerged(path, options.known.cell ? options.known : dataset.prior.crystal);
    context.log.note(file.notes);
    for (Sweep& sweep : file.sweeps) {
      add_with_rows(dataset, std::move(sweep), path, options, context.log);
    }
  }
  make_identifiers_unique(dataset.sweeps);
  return dataset;
}

}  // namespace harker
