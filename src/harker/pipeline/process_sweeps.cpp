#include "harker/pipeline/process_sweeps.h"

#include <numeric>

#include "harker/core/parallel.h"
#include "harker/index/blank_frames.h"
#include "harker/pipeline/many_sweeps.h"
#include "harker/pipeline/result_files.h"
#include "harker/pipeline/sweep_steps.h"
#include "harker/refine/slips.h"
#include "harker/spots/wedges.h"

namespace harker {
namespace {

// With fewer of the wedges' spots on the lattices or on ice rings, another lattice may be hiding.
constexpr double kMinExplainedFraction = 0.75;

// A further lattice needs this many spots in a wedge, on average, to be followed along the scan.
constexpr size_t kMinLatticeSpotsInWedge = 150;

// Fewer sweeps go through each step together, with all the threads on one at a time.
constexpr size_t kManySweeps = 8;

bool has_clear_lattices(const Sweep& sweep, const SweepRecord& record) {
  const auto& found = record.statistics.indexing;
  if (!found) return false;
  const std::vector<size_t>& others = found->others_indexed;
  const size_t explained =
      std::accumulate(others.begin(), others.end(), found->indexed + found->ice_spots);
  return static_cast<double>(explained) >=
             kMinExplainedFraction * static_cast<double>(found->spots) &&
         std::ranges::all_of(others, [&](size_t spots) {
           return spots >= kMinLatticeSpotsInWedge * sweep.wedges.size();
         });
}

// Wedges cannot tell on which frame a crystal slipped. A split crystal's centroids jump about, and
// its slip shows only after integration.
bool has_no_slip(const Sweep& sweep, const SweepRecord&) {
  return !sweep.experiment.indexed_crystal().domains.empty() || !slips_between_wedges(sweep);
}

bool is_sound_between_wedges(const Sweep& sweep, const SweepRecord& record) {
  bool has_no_blanks = false, fits = false;
  side_by_side({[&] { has_no_blanks = find_blank_frames(sweep, record.images->frames).empty(); },
                [&] { fits = model_holds_between_wedges(sweep); }});
  return has_no_blanks && fits;
}

bool all_pass(Dataset& dataset, const char* step_name, Context& context,
              const std::function<bool(Sweep&, const SweepRecord&)>& test) {
  const TimedStep step(context, step_name);
  bool passes = dataset.left_out.empty();
  for (size_t n = 0; n < dataset.sweeps.size() && passes; ++n) {
    passes = dataset.sweeps[n].wedges.empty() || test(dataset.sweeps[n], dataset.records[n]);
  }
  return passes;
}

std::optional<Dataset> try_wedges(Dataset dataset, const IntegrationOptions& options,
                                  Context& context) {
  for (Sweep& sweep : dataset.sweeps) sweep.wedges = plan_wedges(sweep.experiment.scan);
  dataset = find_spots(std::move(dataset), options.spots, context);
  const auto has_whole_spots = [](Sweep& sweep, const SweepRecord&) {
    return keep_whole_spots(sweep);
  };
  if (!all_pass(dataset, "spots", context, has_whole_spots)) return std::nullopt;
  return process_from_wedges(index_sweeps(std::move(dataset), options, context), options, context);
}

Dataset process_from_all_frames(Dataset dataset, const IntegrationOptions& options,
                                OutputFolder& folder, Context& context) {
  const auto keep = [&](const char* expt, const char* refl, ReflRows rows) {
    if (options.step_files) write_step_files(folder, dataset.sweeps, expt, refl, rows, context);
  };
  dataset = find_spots(std::move(dataset), options.spots, context);
  keep("imported", "strong", ReflRows::spots);
  dataset = index_sweeps(std::move(dataset), options, context);
  keep("indexed", "indexed", ReflRows::spots);
  dataset = refine_sweeps(std::move(dataset), options.scan_varying, context);
  keep("refined", "refined", ReflRows::spots);
  dataset = integrate_sweeps(std::move(dataset), options, context);
  keep("integrated", "integrated", ReflRows::integrated);
  return dataset;
}

}  // namespace

std::optional<Dataset> process_from_wedges(Dataset dataset, const IntegrationOptions& options,
                                           Context& context, const EarlierFit& earlier) {
  if (!all_pass(dataset, "index", context, has_clear_lattices)) return std::nullopt;
  dataset = refine_sweeps(std::move(dataset), options.scan_varying, context);
  if (!all_pass(dataset, "refine", context, has_no_slip)) return std::nullopt;
  dataset = integrate_sweeps(std::move(dataset), options, context, earlier);
  if (!all_pass(dataset, "integrate", context, is_sound_between_wedges)) return std::nullopt;
  context.log.note(
      "Spots were looked for only in wedges along the sweep, whose model fits the frames between "
      "them; --all-frames looks in all.");
  return dataset;
}

Dataset process_sweeps(Dataset dataset, const IntegrationOptions& options, OutputFolder& folder,
                       Context& context) {
  if (dataset.sweeps.size() >= kManySweeps && !options.step_files) {
    const auto alone = [&](Dataset one, Context& own) {
      return process_sweeps(std::move(one), options, folder, own);
    };
    return process_many_sweeps(std::move(dataset), options, alone, context);
  }
  if (!context.leave_ranks()) return {};
  const auto is_long = [](const Sweep& s) { return !plan_wedges(s.experiment.scan).empty(); };
  const bool needs_all_spots = options.all_frames || options.step_files;
  if (!needs_all_spots && std::ranges::any_of(dataset.sweeps, is_long)) {
    Context trial = context.for_trial();
    if (std::optional<Dataset> result = try_wedges(dataset, options, trial)) {
      context.log.append(trial.log);
      return std::move(*result);
    }
    context.log.append_times(trial.log);
  }
  return process_from_all_frames(std::move(dataset), options, folder, context);
}

}  // namespace harker
