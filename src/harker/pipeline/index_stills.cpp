#include "harker/pipeline/index_stills.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/crystal/setting.h"
#include "harker/formats/import/still_sets.h"
#include "harker/formats/reflections/vector_list.h"
#include "harker/index/index_vectors.h"
#include "harker/pipeline/process_stills.h"
#include "harker/stills/frame_indexer.h"
#include "harker/stills/still_spots.h"

namespace harker {
namespace {

// The hits of sweeps that share a geometry, and where each came from.
struct SpotSet {
  Experiment experiment;
  std::vector<SampleFrame> hits;
  std::vector<const Sweep*> owners;
  std::vector<std::vector<const Spot*>> spots;

  void add(const Sweep& sweep, size_t min_spots) {
    const FrameRange& range = sweep.experiment.scan.frames;
    std::map<int, std::vector<const Spot*>> by_frame;
    for (const Spot& spot : sweep.spots) {
      const int number = static_cast<int>(std::floor(spot.z)) + 1;
      by_frame[std::clamp(number, range.first, range.last)].push_back(&spot);
    }
    for (auto& [number, own] : by_frame) {
      if (own.size() < min_spots) continue;
      SampleFrame& hit = hits.emplace_back(number, sweep.experiment.beam.s0());
      for (const Spot* spot : own) hit.spots.push_back(still_spot_of(*spot));
      owners.push_back(&sweep);
      spots.push_back(std::move(own));
    }
  }

  std::vector<SampleFrame> sample() const {
    std::vector<SampleFrame> some;
    for (const size_t n : spread_indices(hits.size(), hits_for_calibration(experiment.detector))) {
      some.push_back(hits[n]);
    }
    return some;
  }

  // Returns the crystals of each hit.
  std::vector<std::vector<FrameCrystal>> index(const FrameIndexer& indexer,
                                               size_t max_crystals) const {
    std::vector<std::vector<FrameCrystal>> found(hits.size());
    parallel_for(found.size(), [&](size_t n) {
      found[n] = indexer.index(map_spots(hits[n].spots, experiment.detector, hits[n].s0),
                               hits[n].s0, max_crystals);
    });
    return found;
  }

  // Makes an experiment for each crystal of hit n, as DIALS does. The first keeps the spots that no
  // crystal explains.
  std::vector<Sweep> sweeps_of(size_t n, std::span<const FrameCrystal> crystals) const {
    std::vector<Sweep> sweeps;
    std::vector<bool> is_taken(spots[n].size());
    for (const FrameCrystal& crystal : crystals) {
      Sweep& sweep = sweeps.emplace_back(owners[n]->experiment);
      Experiment& e = sweep.experiment;
      e.identifier += fmt::format(":{}:{}", hits[n].number, sweeps.size());
      e.detector = experiment.detector;
      e.scan = {{hits[n].number, hits[n].number}};
      e.goniometer.datum = Mat3::identity();
      e.crystal = Crystal{crystal.basis};
      for (const SpotMatch& match : crystal.fit.matches) {
        if (!match.is_indexed) continue;
        const size_t row = crystal.spots[match.spot].row;
        is_taken[row] = true;
        Spot& spot = sweep.spots.emplace_back(*spots[n][row]);
        spot.hkl = match.hkl;
        spot.used_in_refinement = true;
      }
    }
    for (size_t row = 0; row < is_taken.size() && !sweeps.empty(); ++row) {
      if (!is_taken[row]) sweeps.front().spots.emplace_back(*spots[n][row]).hkl = {};
    }
    return sweeps;
  }
};

std::vector<SpotSet> sets_of(const std::vector<Sweep>& sweeps, size_t min_spots) {
  std::vector<SpotSet> sets;
  for (const Sweep& sweep : sweeps) {
    auto set = std::ranges::find_if(
        sets, [&](const SpotSet& s) { return have_same_geometry(s.experiment, sweep.experiment); });
    if (set == sets.end()) set = sets.insert(set, {sweep.experiment});
    set->add(sweep, min_spots);
  }
  return sets;
}

void count_crystals(std::span<const FrameCrystal> crystals, int frame, StillsReport& report,
                    std::vector<LatticeReport>& lattices) {
  ++report.indexed;
  ++report.indexers[crystals.front().found_by->name()];
  for (const FrameCrystal& c : crystals) {
    lattices.push_back({c.basis.inverse(), c.fit.indexed(), c.found_by->name(), frame});
  }
}

Setting setting_for(const KnownCrystal& known, const Cell& reduced) {
  if (!known.group) {
    const auto changes = known.cell ? matching_bases(reduced, *known.cell, {}, kKnownCellTolerance)
                                    : std::vector<BasisChange>();
    return {{}, changes.empty() ? BasisChange() : changes.front()};
  }
  const auto settings = settings_for(*known.group, known.cell, reduced, kObliquityTolerance);
  if (!settings.empty()) return settings.front();
  throw NoResult(
      "space_group_mismatch",
      fmt::format("The stills have the reduced cell {}, which cannot have the space group {}.",
                  reduced.text(), known.group->name()));
}

void index_hits(const Dataset& dataset, const StillOptions& options, IndexedStills& result,
                Context& context) {
  StillsReport& counts = result.statistics.emplace();
  for (const Sweep& sweep : dataset.sweeps) {
    counts.frames += sweep.experiment.scan.frames.count();
    result.spots += sweep.spots.size();
  }
  std::vector<Sweep> indexed;
  std::optional<LatticeModel> lattice;
  const IndexerChoice choice = still_indexers(options);
  for (SpotSet& set : sets_of(dataset.sweeps, options.min_spots)) {
    const Calibration calibration = calibrate_on(set.sample(), set.experiment, options, lattice);
    set.experiment = calibrated(set.experiment, calibration, options.refines_geometry, context.log);
    result.geometries.push_back(set.experiment);
    counts.hits += set.hits.size();
    if (!calibration.lattice) continue;
    if (!lattice && calibration.indexed > 0) lattice = calibration.lattice;
    const auto found = set.index({*calibration.lattice, choice.indexers}, options.max_crystals);
    for (size_t n = 0; n < found.size(); ++n) {
      if (found[n].empty()) continue;
      count_crystals(found[n], set.hits[n].number, counts, result.lattices);
      std::ranges::move(set.sweeps_of(n, found[n]), std::back_inserter(indexed));
    }
  }
  counts.crystals = indexed.size();
  require_crystals(counts, options.known, options.min_spots, context.log);
  const Cell reduced =
      lattice ? lattice->cell : indexed.front().experiment.indexed_crystal().cell();
  const auto [group, change] = setting_for(options.known, reduced);
  for (Sweep& sweep : indexed) sweep.change_basis(change, group);
  for (LatticeReport& one : result.lattices) one.basis = change.apply(one.basis);
  result.crystal = {group.laue_group().symmetrized(change.apply(reduced)), group, {group}};
  result.sweeps = std::move(indexed);
}

}  // namespace

IndexedStills index_stills(const Dataset& dataset, const IntegrationOptions& options,
                           Context& context) {
  const TimedStep step(context, "index");
  IndexedStills result;
  try {
    index_hits(dataset, still_options(options, dataset.prior, context.accelerator()), result,
               context);
  } catch (const NoResult& failure) {
    context.log.fail(failure);
  }
  return result;
}

IndexedStills index_vector_list(const std::filesystem::path& path, const KnownCrystal& known,
                                const IntegrationOptions& options, Context& context) {
  VectorList list = [&] {
    const TimedStep step(context, "import");
    return read_vector_list(path);
  }();
  const TimedStep step(context, "index");
  const SpaceGroup group = known.group.value_or(SpaceGroup());
  IndexedStills result{.spots = list.points.size()};
  for (const VectorLattice& lattice :
       index_vectors(std::move(list.points), known.cell.value_or(list.cell), group,
                     still_indexers(still_options(options, {known}, context.accelerator())),
                     options.stills.max_crystals)) {
    result.lattices.push_back({lattice.basis, lattice.indexed, lattice.indexer});
  }
  if (result.lattices.empty()) {
    throw NoResult("no_lattice",
                   fmt::format("The cell explains too few of the {} vectors. They must be in 1/A, "
                               "with no factor of 2 pi, and a centred cell needs --space-group.",
                               result.spots));
  }
  result.crystal = {Cell::of(result.lattices.front().basis), group, {group}};
  return result;
}

}  // namespace harker
