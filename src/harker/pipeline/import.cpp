#include "harker/pipeline/import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/dials/refl.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/import/images.h"
#include "harker/formats/import/mask_file.h"
#include "harker/formats/import/series_sweeps.h"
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

// A tube or a rotating anode is not polarized, and its headers seldom say so.
void check_polarization(SweepHeader& header) {
  Beam& beam = header.experiment.beam;
  const auto anode = beam.probe == Probe::x_ray ? anode_of(beam.wavelength) : std::nullopt;
  // A monochromator polarizes such a beam far less than this.
  constexpr double kSynchrotronFraction = 0.8;
  if (anode && !header.states_polarization) {
    beam.polarization_fraction = 0.5;
    header.notes.push_back(
        fmt::format("The wavelength is that of a {} anode, so the beam is taken as unpolarized "
                    "(--polarization).",
                    *anode));
  } else if (anode && beam.polarization_fraction > kSynchrotronFraction) {
    header.notes.push_back(fmt::format(
        "The wavelength is that of a {} anode, but the polarized fraction is a synchrotron's {:g}. "
        "For a laboratory source, give --polarization 0.5.",
        *anode, beam.polarization_fraction));
  }
}

// Values that are each possible may still not be meant, as when a header has the wrong unit.
void note_unlikely_geometry(SweepHeader& header) {
  // No diffraction pattern of a crystal ends before this resolution, in A.
  constexpr double kCoarsestLimit = 50;
  // A detector that is not swung is never moved aside by so many times its size.
  constexpr double kMaxOffset = 5;
  const Experiment& experiment = header.experiment;
  if (experiment.detector.panels.size() != 1) return;
  const Panel& panel = experiment.detector.panels.front();
  const double diagonal =
      std::hypot(panel.width * panel.pixel_size.x, panel.height * panel.pixel_size.y);
  const double offset = panel.origin.cross(panel.normal()).length();
  if (offset > kMaxOffset * diagonal) {
    header.notes.push_back(fmt::format(
        "The detector lies {:.0f} mm to the side, which can hardly be true (--beam).", offset));
  }
  if (const double limit = experiment.beam.wavelength * panel.distance() / diagonal;
      limit > kCoarsestLimit) {
    header.notes.push_back(fmt::format(
        "At a distance of {:g} mm the detector spans only {:.0f} A, which can hardly be true "
        "(--distance, --pixel-size, --wavelength).",
        panel.distance(), limit));
  }
}

void require_values(const SweepHeader& header, const fs::path& source) {
  if (header.missing.empty()) return;
  std::vector<std::string> options, causes;
  for (const auto& [option, cause] : header.missing) {
    options.push_back(option);
    causes.push_back(cause);
  }
  throw InputError(source, fmt::format("its header does not describe the experiment ({}): give {}, "
                                       "or an XDS.INP, or a geometry file",
                                       fmt::join(causes, "; "), fmt::join(options, ", ")));
}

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
    header.states_polarization = header.states_polarization || geometry->states_polarization();
    header.missing.clear();
  }
  if (options.as_stills) {
    experiment.scan.width = 0;
    std::erase_if(header.missing, [](const MissingValue& value) {
      return value.option == "--oscillation" || value.option == "--axis";
    });
  }
  overrides.apply(header);
  require_values(header, source);
  if (experiment.has_geometry) experiment.check(source);
  if (overrides.mask) apply_mask_file(*overrides.mask, experiment.detector);
}

// Of several sweeps, those that have none of the wanted frames are not wanted. If that is all of
// them, the first is left to be refused.
void drop_unwanted_sweeps(std::vector<SweepHeader>& headers,
                          const std::optional<FrameRange>& wanted) {
  const auto is_outside = [&](const SweepHeader& header) {
    const FrameRange& own = header.experiment.scan.frames;
    return wanted && (own.last < wanted->first || own.first > wanted->last);
  };
  if (std::ranges::all_of(headers, is_outside)) return;
  if (const size_t count = std::erase_if(headers, is_outside); count > 0) {
    headers.front().notes.push_back(
        fmt::format("{} of the sweeps have none of the wanted frames, and are left out.", count));
  }
}

void adopt_reference(const fs::path& path, const KnownCrystal& given, PriorKnowledge& prior) {
  const auto reference = std::make_shared<MergedData>(read_merged(path).data);
  const SpaceGroup& own = reference->group;
  const SpaceGroup group = given.group.value_or(own);
  if (group.laue_group() != own.laue_group()) {
    throw InputError(
        path, fmt::format("it is in {}, which does not go with {}", own.name(), group.name()));
  }
  prior.reference = reference;
  prior.crystal = {reference->cell, group};
}

// The reference of an XDS.INP often stays behind at the beamline, so the run goes on without it.
void adopt_header_reference(const fs::path& path, PriorKnowledge& prior, Log& log) {
  try {
    adopt_reference(path, KnownCrystal(prior.crystal), prior);
    log.note(fmt::format("The indexing is that of REFERENCE_DATA_SET= {}.", path.string()));
  } catch (const InputError& error) {
    log.note(fmt::format("REFERENCE_DATA_SET= is not applied: {}.", error.what()));
  }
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

std::vector<Sweep> read_step_files(const fs::path& expt, const fs::path& refl, ReflRows rows,
                                   Log& log) {
  std::vector<Sweep> sweeps;
  std::vector<std::string> notes;
  for (Experiment& experiment : read_expt(expt, &notes)) sweeps.push_back({std::move(experiment)});
  log.note(notes);
  if (rows == ReflRows::spots) read_spots(refl, sweeps);
  if (rows == ReflRows::integrated) read_integrated(refl, sweeps);
  const std::vector<BasisChange> changes = read_expt_reindexing(expt);
  for (size_t n = 0; n < changes.size(); ++n) {
    if (changes[n] == BasisChange()) continue;
    // The crystal has its new basis already, and only the rows are still to follow.
    const Experiment reindexed = sweeps[n].experiment;
    sweeps[n].change_basis(changes[n], reindexed.indexed_crystal().group);
    sweeps[n].experiment = reindexed;
    log.note(fmt::format("{} is in a setting that is not tabulated, and was reindexed by {}.",
                         expt.filename().string(), changes[n].text()));
  }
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

// The .expt files, the .refl files that go with them in order, and other programs' intensities.
struct StepInputs {
  std::vector<fs::path> expts, refls, foreign;
};

StepInputs sorted_inputs(const std::vector<fs::path>& inputs, ReflRows rows) {
  StepInputs sorted;
  auto& [expts, refls, foreign] = sorted;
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
  return sorted;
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
  if (options.reference) adopt_reference(*options.reference, options.known, prior);
  if (options.geometry) prior.geometry = std::make_shared<GeometryFile>(*options.geometry);
  return prior;
}

SweepHeader corrected(SweepHeader header, const ImportOptions& options,
                      const GeometryFile* geometry) {
  const fs::path source = header.experiment.images.path;
  correct(header, source, options, geometry);
  check_polarization(header);
  note_unlikely_geometry(header);
  return header;
}

std::vector<SweepHeader> describe_sweeps(const std::vector<fs::path>& inputs,
                                         const ImportOptions& options,
                                         const GeometryFile* geometry) {
  std::vector<SweepHeader> headers;
  if (std::ranges::all_of(inputs, is_expt)) {
    for (const fs::path& input : inputs) {
      std::vector<std::string> notes;
      for (Experiment& experiment : read_expt(input, &notes)) {
        correct(headers.emplace_back(SweepHeader{std::move(experiment), notes}), input, options,
                geometry);
      }
    }
    return headers;
  }
  std::optional<CrystfelGeom> geom;
  if (geometry != nullptr && geometry->crystfel() != nullptr) {
    geom = geometry->crystfel()->overridden(options.overrides.gain, options.overrides.wavelength);
  }
  headers = read_headers(inputs, geom ? &*geom : nullptr);
  drop_unwanted_sweeps(headers, options.overrides.frames);
  for (SweepHeader& header : headers) header = corrected(std::move(header), options, geometry);
  const Overrides& given = options.overrides;
  if (given.oscillation || given.wavelength || given.distance || given.beam_centre) {
    join_continuing_sweeps(headers);
  }
  return headers;
}

Dataset dataset_of(std::vector<SweepHeader> headers, PriorKnowledge prior, Log& log) {
  Dataset dataset;
  ResolutionRange from_headers;
  for (SweepHeader& header : headers) {
    if (!header.faults.empty()) log.warn(unreadable_files(header.faults));
    log.note(header.notes);
    log.warn(header.warnings, dataset.sweeps.size());
    // The user's cell or space group replaces both the cell and the group of an XDS.INP.
    if (!prior.crystal.cell && !prior.crystal.group) prior.crystal = header.known;
    if (header.reference && !prior.reference) adopt_header_reference(*header.reference, prior, log);
    from_headers = header.range;
    dataset.records.push_back({dataset.sweeps.size(), std::move(header.stills)});
    dataset.sweeps.push_back({std::move(header.experiment)});
  }
  if (!prior.range.d_min) prior.range.d_min = from_headers.d_min;
  if (!prior.range.d_max) prior.range.d_max = from_headers.d_max;
  prior.range.excluded = from_headers.excluded;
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

Dataset import_arriving(std::shared_ptr<ArrivingFrames> frames, const ImportOptions& options,
                        Context& context) {
  PriorKnowledge prior = read_prior(options, context);
  SweepHeader header = corrected(frames->header(), options, prior.geometry.get());
  Dataset dataset = dataset_of({std::move(header)}, std::move(prior), context.log);
  dataset.records.front().arriving = std::move(frames);
  return dataset;
}

Dataset import_step_files(const std::vector<fs::path>& inputs, ReflRows rows,
                          const ImportOptions& options, Context& context) {
  Dataset dataset{read_prior(options, context)};
  const auto [expts, refls, foreign] = sorted_inputs(inputs, rows);
  const TimedStep step(context, "import");
  for (size_t i = 0; i < expts.size(); ++i) {
    for (Sweep& sweep :
         read_step_files(expts[i], i < refls.size() ? refls[i] : "", rows, context.log)) {
      const std::optional<Crystal>& crystal = sweep.experiment.crystal;
      if (crystal && crystal->group != SpaceGroup()) dataset.prior.has_own_setting = true;
      add_with_rows(dataset, std::move(sweep), expts[i], options, context.log);
    }
  }
  if (rows == ReflRows::spots) share_lattices(dataset.sweeps);
  for (const fs::path& path : foreign) {
    // The user's cell is in the file's own indexing, which the reference's need not be.
    UnmergedFile file =
        read_unmerged(path, options.known.cell ? options.known : dataset.prior.crystal);
    context.log.note(file.notes);
    dataset.prior.has_own_setting = true;
    for (Sweep& sweep : file.sweeps) {
      add_with_rows(dataset, std::move(sweep), path, options, context.log);
    }
  }
  make_identifiers_unique(dataset.sweeps);
  return dataset;
}

}  // namespace harker
