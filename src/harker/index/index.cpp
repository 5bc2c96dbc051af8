#include "harker/index/index.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "harker/experiment/ice.h"
#include "harker/index/geometry_search.h"
#include "harker/index/lattice_finder.h"
#include "harker/index/lattice_fit.h"
#include "harker/index/other_lattices.h"
#include "harker/refine/refine.h"

namespace harker {
namespace {

// Fewer spots cannot support the nine parameters of a cell and its orientation.
constexpr size_t kMinSweepSpots = 20;

// Weak spots between the strong ones mean a larger cell; the search saw only the strong.
void admit_superlattice(Sweep& sweep) {
  const std::vector<Vec3> points = reciprocal_points(sweep.experiment, sweep.spots);
  ReciprocalBasis& basis = sweep.experiment.indexed_crystal().basis;
  for (int pass = 0; pass < 3; ++pass) {
    const auto larger = larger_cell(basis.inverse(), points);
    if (!larger) return;
    basis = larger->inverse();
  }
}

std::array<double, 3> index_and_refine(Sweep& sweep) {
  assign_indices(sweep.experiment, sweep.spots);
  RefineResult refined =
      refine(sweep.experiment, sweep.spots, {.scan_varying = false, .max_spots = 4000});
  refined.mark(sweep.spots);
  sweep.experiment = std::move(refined.experiment);
  return refined.rmsd;
}

void adopt_known_group(const SpaceGroup& group, const std::optional<Cell>& cell,
                       IndexResult& result) {
  const Cell reduced = result.sweep.experiment.indexed_crystal().cell();
  const auto settings = settings_for(group, cell, reduced, kObliquityTolerance);
  if (settings.empty()) {
    throw NoResult("space_group_mismatch",
                   fmt::format("The spots give the reduced cell {}, which cannot have the space "
                               "group {}. Run without --space-group to see what it can have.",
                               reduced.text(), group.name()));
  }
  // Among settings that constrain the cell differently, only the intensities can choose.
  const Cell ideal = reduced_laue_group(settings[0]).symmetrized(reduced);
  const bool is_ambiguous = std::ranges::any_of(settings, [&](const Setting& other) {
    const Cell rival = reduced_laue_group(other).symmetrized(reduced);
    return rival.distance_to(ideal) > 1e-6 &&
           rival.distance_to(reduced) < radians(kObliquityTolerance);
  });
  if (is_ambiguous) return;
  result.sweep.change_basis(settings[0].change, group);
  result.rmsd = index_and_refine(result.sweep);
}

// The unindexed spots on ice rings. It is 0 unless the unindexed fraction on the rings exceeds that
// elsewhere by a fifth, since a small cell's own spacings may have been taken for those of ice.
size_t count_ice(const Sweep& sweep) {
  const std::vector<Vec3> points = reciprocal_points(sweep.experiment, sweep.spots);
  const std::vector<Assignment> assigned = assign_spots(sweep.experiment, sweep.spots);
  std::array<size_t, 2> unindexed{}, all{};
  for (size_t i = 0; i < points.size(); ++i) {
    const int side = ice_ring_at(points[i].length()) >= 0 ? 1 : 0;
    ++all[side];
    unindexed[side] += static_cast<size_t>(assigned[i].residual > kCloseFit);
  }
  const size_t expected = all[1] * unindexed[0] / std::max<size_t>(all[0], 1);
  return unindexed[1] > expected + all[1] / 5 ? unindexed[1] : 0;
}

NoResult no_lattice(const std::string& finding) {
  return {"no_lattice",
          finding +
              " Likely reasons: the crystal does not diffract or is out of the beam; the header's "
              "distance or wavelength is wrong, or its beam centre is more than 30 pixels off; or "
              "the sample is a powder or many crystals. Look at a frame, then try --beam or "
              "--distance, and --cell with --space-group if you know them."};
}

}  // namespace

IndexResult index_sweep(Sweep sweep, const IndexOptions& options) {
  if (sweep.spots.size() < kMinSweepSpots) {
    throw no_lattice(
        fmt::format("Only {} spots were found, too few to index.", sweep.spots.size()));
  }
  const IndexerChoice choice =
      choose_indexers({degrees(sweep.experiment.scan.span()), options.indexer, options.accelerator,
                       options.known.cell.has_value()});
  const SearchSpots chosen = search_spots(sweep);
  IndexOptions first_search = options;
  LatticeFinder finder(sweep.experiment, chosen.spots, first_search);
  // Few neighbours along a long edge lie in one thin wedge, so the estimate of it is short.
  if (!sweep.wedges.empty() && !options.max_cell && !options.known.cell) {
    first_search.max_cell = 2 * finder.search().max_cell;
  }
  IndexingSolution solution = finder.best(choice);
  if (options.repairs) {
    solution =
        search_geometry(sweep.experiment, chosen.spots, options, choice, std::move(solution));
  }
  if (solution.score == 0) {
    throw no_lattice(fmt::format("No lattice explains the {} spots.", sweep.spots.size()));
  }
  IndexResult result{.sweep = std::move(sweep), .indexer = solution.indexer};
  const std::string first = choice.indexers.front()->name();
  result.reason = solution.indexer == first ? choice.reason : first + " did less well";
  result.sweep.experiment = std::move(solution.experiment);
  if (!solution.is_known_cell) admit_superlattice(result.sweep);
  result.rmsd = index_and_refine(result.sweep);
  if (find_other_lattices(result.sweep, options, chosen.on_ice > 0)) {
    result.rmsd = index_and_refine(result.sweep);
  }
  const Cell reduced = result.sweep.experiment.indexed_crystal().cell();
  if (options.known.cell && options.known.matches(reduced).empty()) {
    throw NoResult(
        "cell_mismatch",
        fmt::format("The spots give the reduced cell {}, which is not the given cell {}. "
                    "Check the distance and the wavelength, or run without the cell.",
                    reduced.text(), options.known.cell->text()));
  }
  result.bravais = find_bravais_lattice(result.sweep.experiment, result.sweep.spots);
  if (options.known.group) adopt_known_group(*options.known.group, options.known.cell, result);

  result.indexed = assign_indices(result.sweep.experiment, result.sweep.spots);
  refit_other_lattices(result.sweep, false);
  result.others_indexed = count_other_lattices(result.sweep);
  if (chosen.on_ice > 0) result.ice_spots = count_ice(result.sweep);
  result.satellites = find_satellites(result.sweep);
  const size_t explained = std::reduce(result.others_indexed.begin(), result.others_indexed.end(),
                                       result.indexed + result.ice_spots);
  if (2 * explained < result.sweep.spots.size()) {
    result.warnings.push_back(
        {"few_spots_indexed",
         fmt::format("Only {} of {} spots lie on the lattice. The rest may be ice, noise or other "
                     "crystals, or the header's geometry may be wrong.",
                     result.indexed, result.sweep.spots.size())});
  }
  return result;
}

}  // namespace harker
