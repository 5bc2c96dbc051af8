// Reads sweeps that have spots or reflections already.
#include <fmt/core.h>

#include <map>

#include "harker/core/parallel.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/dials/refl.h"
#include "harker/formats/reflections/unmerged_file.h"
#include "harker/index/lattice_fit.h"
#include "harker/pipeline/import.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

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
  dataset.records.push_back({dataset.sweeps.size() + dataset.left_out.size()});
  dataset.sweeps.push_back(std::move(sweep));
}

UnmergedFile read_step_files(const fs::path& expt, const fs::path& refl, ReflRows rows) {
  UnmergedFile file;
  auto& [sweeps, notes] = file;
  for (Experiment& experiment : read_expt(expt, &notes)) sweeps.push_back({std::move(experiment)});
  if (rows == ReflRows::spots) read_spots(refl, sweeps);
  if (rows == ReflRows::integrated) read_integrated(refl, sweeps);
  const std::vector<BasisChange> changes = read_expt_reindexing(expt);
  for (size_t n = 0; n < changes.size(); ++n) {
    if (changes[n] == BasisChange()) continue;
    // The crystal has its new basis already, and only the rows are still to follow.
    const Experiment reindexed = sweeps[n].experiment;
    sweeps[n].change_basis(changes[n], reindexed.indexed_crystal().group);
    sweeps[n].experiment = reindexed;
    notes.push_back(
        fmt::format("{} is in a setting that is not tabulated, and was reindexed by {}.",
                    expt.filename().string(), changes[n].text()));
  }
  return file;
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

struct InputSweeps {
  fs::path path;
  UnmergedFile file;
  /// Why it could not be read.
  std::string fault;
};

// A note that differs only in its file's name is made once, with a count of the rest.
void note_briefly(std::span<const InputSweeps> inputs, Log& log) {
  constexpr size_t kMaxRepeats = 3;
  std::map<std::string, size_t> counts;
  for (const InputSweeps& input : inputs) {
    const std::string name = input.path.filename().string();
    for (const std::string& note : input.file.notes) {
      if (!note.starts_with(name) || ++counts[note.substr(name.size())] <= kMaxRepeats) {
        log.note(note);
      }
    }
  }
  for (const auto& [rest, count] : counts) {
    if (count > kMaxRepeats) {
      log.note(fmt::format("Each of {} more files{}", count - kMaxRepeats, rest));
    }
  }
}

// The file keeps a place among the sweeps, so that the others' numbers are those that were given.
void add_unusable(Dataset& dataset, const InputSweeps& input) {
  Experiment experiment = bare_experiment(Cell(), SpaceGroup(), 0);
  experiment.images = {fs::absolute(input.path)};
  SweepRecord record{dataset.sweeps.size() + dataset.left_out.size()};
  record.statistics.why_left_out = input.fault;
  dataset.left_out.emplace_back(std::move(experiment), std::move(record));
}

}  // namespace

Dataset import_step_files(const std::vector<fs::path>& inputs, ReflRows rows,
                          const ImportOptions& options, Context& context) {
  Dataset dataset{read_prior(options, context)};
  const StepInputs sorted = sorted_inputs(inputs, rows);
  const TimedStep step(context, "import");
  const size_t pairs = sorted.expts.size();
  // The user's cell is in the file's own indexing, which the reference's need not be.
  const KnownCrystal known = options.known.cell ? options.known : dataset.prior.crystal;
  std::vector<InputSweeps> all(pairs + sorted.foreign.size());
  parallel_for(all.size(), [&](size_t n) {
    const fs::path& path = all[n].path = n < pairs ? sorted.expts[n] : sorted.foreign[n - pairs];
    try {
      all[n].file =
          n < pairs ? read_step_files(path, n < sorted.refls.size() ? sorted.refls[n] : "", rows)
                    : read_unmerged(path, known);
    } catch (const InputError& error) {
      all[n].fault = error.what();
    }
  });
  note_briefly(all, context.log);
  std::vector<std::string> faults;
  for (size_t n = 0; n < all.size(); ++n) {
    if (!all[n].fault.empty()) {
      faults.push_back(all[n].fault);
      add_unusable(dataset, all[n]);
    }
    for (Sweep& sweep : all[n].file.sweeps) {
      const std::optional<Crystal>& crystal = sweep.experiment.crystal;
      if (n >= pairs || (crystal && crystal->group != SpaceGroup())) {
        dataset.prior.has_own_setting = true;
      }
      add_with_rows(dataset, std::move(sweep), all[n].path, options, context.log);
    }
  }
  if (!faults.empty() && (dataset.sweeps.empty() || rows != ReflRows::integrated)) {
    throw InputError(faults.front());
  }
  if (!faults.empty()) context.log.warn(unusable_files(faults));
  if (rows == ReflRows::spots) share_lattices(dataset.sweeps);
  make_identifiers_unique(dataset.sweeps);
  return dataset;
}

}  // namespace harker
