#include "harker/pipeline/import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/import/images.h"
#include "harker/formats/import/mask_file.h"
#include "harker/formats/import/series_sweeps.h"
#include "harker/formats/reflections/merged_file.h"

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

}  // namespace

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

void make_identifiers_unique(std::vector<Sweep>& sweeps) {
  std::set<std::string> taken;
  for (Sweep& sweep : sweeps) {
    std::string& identifier = sweep.experiment.identifier;
    while (identifier.empty() || !taken.insert(identifier).second) identifier += '+';
  }
}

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

Warning unusable_files(std::span<const std::string> faults) {
  constexpr size_t kMaxNamed = 10;
  return {"files_left_out",
          fmt::format("{} of the files could not be read and were left out: {}", faults.size(),
                      fmt::join(faults.first(std::min(faults.size(), kMaxNamed)), "; "))};
}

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
    if (!header.faults.empty()) {
      log.warn("frames_unreadable", unusable_files(header.faults).message);
    }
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

}  // namespace harker
