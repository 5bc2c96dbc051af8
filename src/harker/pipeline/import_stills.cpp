#include "harker/pipeline/import_stills.h"

#include <fmt/core.h>

#include "harker/formats/dials/expt.h"
#include "harker/formats/integrated/saved_run.h"
#include "harker/formats/reflections/unmerged_file.h"
#include "harker/pipeline/import.h"
#include "harker/stills/common_cell.h"

namespace harker {
namespace {

ListedStills read_listed_stills(const std::vector<std::filesystem::path>& inputs,
                                const ImportOptions& options, Log& log) {
  ListedStills stills{options.overrides.polarization};
  const StepInputs sorted = sorted_inputs(inputs, ReflRows::integrated);
  if (options.overrides.wavelength) {
    log.note("Not applied, since each still's orientation goes with its own: --wavelength.");
  }
  std::vector<std::string> faults;
  const auto attempt = [&](const std::function<void()>& read) {
    try {
      read();
    } catch (const InputError& error) {
      faults.emplace_back(error.what());
    }
  };
  for (size_t n = 0; n < sorted.expts.size(); ++n) {
    attempt([&] { read_dials_stills(sorted.expts[n], sorted.refls[n], stills); });
  }
  for (const std::filesystem::path& path : sorted.foreign) {
    attempt([&] {
      if (is_saved_run(path)) {
        if (stills.polarization) {
          log.note(
              "Not applied to an output folder, whose counts are corrected already: "
              "--polarization.");
        }
        read_saved_run(path, stills);
        return;
      }
      if (!is_crystfel_stream(path)) {
        throw InputError(path, "it is no CrystFEL stream, and the other inputs are stills");
      }
      read_crystfel_stream(path, stills);
    });
  }
  if (stills.crystals.empty() && !faults.empty()) throw InputError(faults.front());
  if (stills.crystals.empty() && !stills.faults.empty()) throw InputError(stills.faults.front());
  if (!faults.empty()) log.warn(unusable_files(faults));
  return stills;
}

void keep_wanted_frames(ListedStills& stills, const Overrides& wanted) {
  if (!wanted.frames && wanted.excluded_frames.empty()) return;
  size_t kept = 0;
  for (size_t n = 0; n < stills.crystals.size(); ++n) {
    const int frame = stills.frames.number_in_run(stills.crystals[n].frame);
    const auto has_it = [&](const FrameRange& range) { return range.contains(frame); };
    if ((wanted.frames && !has_it(*wanted.frames)) ||
        std::ranges::any_of(wanted.excluded_frames, has_it)) {
      continue;
    }
    std::swap(stills.crystals[kept], stills.crystals[n]);
    stills.centrings[kept++] = stills.centrings[n];
  }
  stills.crystals.resize(kept);
}

void keep_resolution_range(std::span<StillCrystal> crystals, const ResolutionRange& range) {
  if (!range.d_min && !range.d_max) return;
  for (StillCrystal& crystal : crystals) {
    std::erase_if(crystal.observations, [&](const StillObservation& o) {
      return !range.contains(1 / (crystal.basis * o.hkl().real()).length());
    });
    crystal.observations.shrink_to_fit();
  }
}

size_t count_frames(std::span<const StillCrystal> crystals) {
  size_t count = 0;
  for (size_t n = 0; n < crystals.size(); ++n) {
    count += n == 0 || crystals[n].frame != crystals[n - 1].frame ? 1 : 0;
  }
  return count;
}

void adopt_common_cell(ProcessedStills& stills, std::span<const char> centrings, Log& log) {
  std::vector<StillCrystal>& crystals = stills.integrated.crystals;
  const size_t before = crystals.size();
  KnownCrystal& known = stills.prior.crystal;
  const CommonCell cell = to_common_cell(crystals, centrings, known);
  stills.reduced_cell = cell.reduced;
  if (crystals.size() < before) {
    log.warn("several_forms",
             fmt::format("{} of {} crystals do not have the cell {}, and are left out. To merge "
                         "another form, give its --cell.",
                         before - crystals.size(), before, cell.as_given.text()));
  }
  // The file's axes are kept, if the user's group suits them.
  if (known.group && !known.cell &&
      known.group->laue_group().symmetrized(cell.as_given).distance_to(cell.as_given) <
          kKnownCellTolerance / 2 &&
      !KnownCrystal{cell.as_given, known.group}.matches(cell.reduced).empty()) {
    known.cell = cell.as_given;
  }
}

bool holds_stills(const std::filesystem::path& path) try {
  return is_saved_run(path) || is_crystfel_stream(path);
} catch (const InputError&) {
  return false;
}

bool holds_sweeps(const std::filesystem::path& path) try {
  return !read_unmerged(path).sweeps.empty();
} catch (const InputError&) {
  return false;
}

}  // namespace

bool are_integrated_stills(const std::vector<std::filesystem::path>& inputs) {
  const StepInputs sorted = sorted_inputs(inputs, ReflRows::integrated);
  for (const std::filesystem::path& path : sorted.expts) {
    try {
      const Experiment first = read_expt(path).front();
      return first.scan.width == 0 && first.has_geometry;
    } catch (const InputError&) {
      continue;  // the import names the fault
    }
  }
  if (!sorted.expts.empty()) return false;
  // A file of sweeps is read here only if stills come after it.
  const auto stills = std::ranges::find_if(sorted.foreign, holds_stills);
  return stills != sorted.foreign.end() &&
         std::none_of(sorted.foreign.begin(), stills, holds_sweeps);
}

ProcessedStills import_integrated_stills(const std::vector<std::filesystem::path>& inputs,
                                         const ImportOptions& options, Context& context) {
  ProcessedStills stills{read_prior(options, context)};
  const TimedStep step(context, "import");
  ListedStills listed = read_listed_stills(inputs, options, context.log);
  keep_wanted_frames(listed, options.overrides);
  std::vector<StillCrystal>& crystals = stills.integrated.crystals = std::move(listed.crystals);
  if (crystals.empty()) {
    throw NoResult("none_indexed",
                   fmt::format("None of the {} frames that are listed has a crystal to merge.",
                               listed.frames.count()));
  }
  StillsReport& counts =
      stills.statistics = {.frames = listed.frames.count() + listed.faults.size(),
                           .hits = listed.hits,
                           .indexed = count_frames(crystals),
                           .crystals = crystals.size(),
                           .unreadable = listed.faults.size()};
  listed.faults.resize(std::min(listed.faults.size(), IntegratedStills::kMaxFaults));
  counts.faults = std::move(listed.faults);
  log_unreadable(counts, context.log);
  adopt_common_cell(stills, listed.centrings, context.log);
  drop_repeated_crystals(crystals, context.log);
  estimate_rocking(crystals);
  keep_resolution_range(crystals, stills.prior.range);
  Experiment experiment =
      bare_experiment(stills.reduced_cell.value_or(Cell()), SpaceGroup(),
                      median_of(crystals, [](const StillCrystal& c) { return 1 / c.s0.length(); }));
  experiment.images = {absolute(inputs.front())};
  experiment.scan = {{1, listed.frames.count()}};
  experiment.infer_probe();
  stills.sets = {{std::move(experiment), std::make_shared<ListedFrames>(std::move(listed.frames))}};
  return stills;
}

ProcessedStills with_conditions(ProcessedStills stills, const Conditions& conditions, Log& log) {
  std::vector<StillCrystal>& crystals = stills.integrated.crystals;
  if (crystals.empty()) return stills;
  const auto source_of = [&](const StillCrystal& c) -> const StillSource& {
    return *stills.sets[c.set].source;
  };
  const StillName example = source_of(crystals.front()).name(crystals.front().frame);
  const size_t unlabelled = std::erase_if(crystals, [&](const StillCrystal& crystal) {
    const auto condition = conditions.of(source_of(crystal), crystal.frame);
    if (condition) stills.conditions.push_back(*condition);
    return !condition;
  });
  if (crystals.empty()) {
    throw InputError(fmt::format(
        "--conditions labels none of the indexed frames, which have names such as \"{} {}\"",
        example.file.string(), example.event));
  }
  if (unlabelled > 0) {
    log.note(fmt::format("{} crystals have no condition, and are left out.", unlabelled));
  }
  stills.condition_names = conditions.names();
  if (std::ranges::count(stills.conditions, 0) == 0) {
    throw InputError(fmt::format(
        "no indexed frame has the first condition, {}, with which the others are compared",
        stills.condition_names.front()));
  }
  const StillName first = source_of(crystals.front()).name(crystals.front().frame);
  log.note(fmt::format("As an example of the labels, {}{} is {}.", first.file.filename().string(),
                       first.event.empty() ? "" : " " + first.event,
                       stills.condition_names[stills.conditions.front()]));
  return stills;
}

}  // namespace harker
