#include "harker/index/index.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/index/indexer.h"
#include "harker/index/lattice_fit.h"
#include "harker/refine/refine.h"

namespace harker {
namespace {

constexpr size_t kLeastSpots = 20;
constexpr size_t kMostSearchSpots = 8000;
// Lattice scores: one that no other basis will beat, one that ends the search for more bases, and
// the least that counts as a lattice.
constexpr double kFlawless = 0.85;
constexpr double kConvincing = 0.6;
constexpr double kBelievable = 0.17;
constexpr RefineOptions kQuickRefinement{.scan_varying = false, .most_spots = 2000};

// The spots that the search uses: from all resolutions, without the weakest, among which is noise.
std::vector<Spot> search_spots(const Sweep& sweep) {
  std::vector<double> intensities;
  intensities.reserve(sweep.spots.size());
  for (const Spot& spot : sweep.spots) intensities.push_back(spot.intensity);
  const auto count = static_cast<double>(intensities.size());
  const double kept = std::clamp(0.7 * count, std::min(count, 300.0), 1.0 * kMostSearchSpots);
  const double least = quantile(intensities, 1 - kept / count);
  std::vector<std::pair<double, const Spot*>> chosen;
  for (const Spot& spot : sweep.spots) {
    if (spot.intensity < least) continue;
    const Vec3 point = sweep.experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z);
    chosen.emplace_back(point.length(), &spot);
  }
  std::ranges::sort(chosen);
  std::vector<Spot> spots;
  for (const size_t i : spread_indices(chosen.size(), 2 * kMostSearchSpots)) {
    spots.push_back(*chosen[i].second);
    spots.back().pixels = {};
  }
  return spots;
}

std::vector<Vec3> points_of(const Experiment& experiment, const std::vector<Spot>& spots) {
  std::vector<Vec3> points(spots.size());
  parallel_blocks(spots.size(), 512, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      points[i] = experiment.reciprocal_vector(spots[i].panel, spots[i].centroid, spots[i].z);
    }
  });
  return points;
}

struct Solution {
  Experiment experiment;
  double score = 0;
  bool is_known_cell = false;
  std::string indexer;

  double merit() const {
    return score * (is_known_cell ? 2 : 1) *
           size_handicap(experiment.crystal ? experiment.crystal->cell().volume() : 1);
  }
};

class LatticeFinder {
 public:
  LatticeFinder(const Sweep& sweep, const IndexOptions& options)
      : start_(sweep.experiment),
        options_(options),
        spots_(search_spots(sweep)),
        points_(points_of(start_, spots_)) {}

  Solution best(const IndexerChoice& choice) {
    const KnownCrystal& known = options_.known;
    LatticeSearch search{options_.max_cell.value_or(estimate_max_cell(points_))};
    if (known.cell) {
      const Cell cell =
          to_reduced(*known.cell, known.group.value_or(SpaceGroup())).apply(*known.cell);
      search = {options_.max_cell.value_or(1.3 * cell.c), cell};
    }
    const auto has_found = [&](double score) {
      return best_.score >= score && (best_.is_known_cell || !known.cell);
    };
    // Sparse spots make the estimate too short, and noise or a second lattice too long.
    for (const double factor : {1.0, 2.0, 0.5, 4.0, 0.25}) {
      for (const auto& indexer : choice.indexers) {
        try_indexer(*indexer,
                    {std::clamp(search.max_cell * factor, 8.0, 2000.0), search.known_cell});
        if (has_found(kConvincing)) return best_;
      }
      // A good part of the spots on one lattice is all that a twin or an iced crystal gives.
      if (factor == 0.5 && has_found(kConvincing / 2)) break;
      if (options_.max_cell) break;
    }
    return best_;
  }

  // With few spots, nine free parameters explain some by chance.
  double least_score() const { return kBelievable + 10 / static_cast<double>(spots_.size()); }

 private:
  bool is_known(const RealBasis& basis) const {
    return !options_.known.matches(Cell::of(basis)).empty();
  }

  void try_indexer(const Indexer& indexer, const LatticeSearch& search) {
    std::vector<RealBasis> bases = indexer.propose(points_, search);
    std::ranges::stable_partition(bases, [&](const RealBasis& basis) { return is_known(basis); });
    for (size_t i = 0; i < std::min<size_t>(bases.size(), 3); ++i) {
      try {
        Solution solution = develop(bases[i]);
        solution.indexer = indexer.name();
        if (solution.score >= least_score() && solution.merit() > 1.02 * best_.merit()) {
          best_ = std::move(solution);
        }
      } catch (const NoResult&) {
        continue;  // too few spots lie on this one to refine it
      }
      if (best_.score >= kFlawless) return;
    }
  }

  // Refines the geometry from the inner spots outwards, so that a rough header misleads no index.
  Solution develop(const RealBasis& basis) {
    Experiment experiment = start_;
    experiment.crystal = Crystal{basis.inverse()};
    std::vector<Vec3> points = points_;
    for (const double share : {0.3, 0.6, 1.0, 1.0}) {
      const auto wanted = static_cast<size_t>(share * static_cast<double>(points.size()));
      const auto inner =
          std::span(points).first(std::min(std::max<size_t>(wanted, 100), points.size()));
      const RealBasis current = experiment.indexed_crystal().basis.inverse();
      const Vec3 origin = lattice_origin(current, inner);
      for (size_t i = 0; i < spots_.size(); ++i) {
        spots_[i].hkl = i < inner.size() ? index_of(current, points[i] - origin) : Miller{};
      }
      experiment = refine(experiment, spots_, kQuickRefinement).experiment;
      points = points_of(experiment, spots_);
      ReciprocalBasis& found = experiment.indexed_crystal().basis;
      if (!Cell::of(found).is_valid()) return {};
      RealBasis real = reduced_basis(found.inverse());
      if (share == 1 && !is_known(real)) real = smaller_cell(real, points).value_or(real);
      found = real.inverse();
    }
    const RealBasis real = experiment.indexed_crystal().basis.inverse();
    // Two right axes and a false one still put many spots near lattice points.
    std::array<double, 3> waves{};
    for (int i = 0; i < 3; ++i) waves[i] = std::abs(mean_wave(real.rows[i], points));
    if (std::ranges::min(waves) < 0.35 * std::ranges::max(waves)) return {};
    return {experiment, lattice_score(real, points), is_known(real)};
  }

  const Experiment& start_;
  const IndexOptions& options_;
  std::vector<Spot> spots_;
  std::vector<Vec3> points_;
  Solution best_;
};

// Weak spots between the strong ones mean a larger cell; the search saw only the strong.
void admit_superlattice(Sweep& sweep) {
  const std::vector<Vec3> points = points_of(sweep.experiment, sweep.spots);
  ReciprocalBasis& basis = sweep.experiment.indexed_crystal().basis;
  for (int pass = 0; pass < 3; ++pass) {
    const auto larger = larger_cell(basis.inverse(), points);
    if (!larger) return;
    basis = larger->inverse();
  }
}

std::array<double, 3> settle(Sweep& sweep) {
  assign_indices(sweep.experiment, sweep.spots);
  RefineResult refined =
      refine(sweep.experiment, sweep.spots, {.scan_varying = false, .most_spots = 4000});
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
  // Where the group can lie in several ways, only the intensities can say which.
  const Cell ideal = reduced_laue_group(settings[0]).symmetrized(reduced);
  const bool in_doubt = std::ranges::any_of(settings, [&](const Setting& other) {
    const Cell rival = reduced_laue_group(other).symmetrized(reduced);
    return rival.distance_to(ideal) > 1e-6 &&
           rival.distance_to(reduced) < radians(kObliquityTolerance);
  });
  if (in_doubt) return;
  result.sweep.change_basis(settings[0].change, group);
  result.rmsd = settle(result.sweep);
}

NoResult no_lattice(const std::string& finding) {
  return {"no_lattice",
          finding +
              " Likely reasons: the crystal does not diffract or is out of the beam; the header's "
              "beam centre, distance or rotation axis is wrong; or the sample is a powder or many "
              "crystals. Look at a frame, then try --beam, --distance or --axis, and --cell with "
              "--space-group if you know them."};
}

}  // namespace

size_t assign_indices(const Experiment& experiment, std::vector<Spot>& spots) {
  const Crystal& crystal = experiment.indexed_crystal();
  // The tolerance means the same for every setting of a lattice only in its reduced basis.
  const BasisChange reduce = to_reduced(crystal.cell(), crystal.group);
  const BasisChange restore = reduce.inverse();
  return ordered_sum(spots.size(), 512, size_t{0}, [&](size_t& count, size_t i) {
    Spot& spot = spots[i];
    const RealBasis basis = reduce.apply(crystal.basis_at(experiment.scan, spot.z).inverse());
    const Vec3 point = experiment.reciprocal_vector(spot.panel, spot.centroid, spot.z);
    spot.hkl = restore.apply(index_of(basis, point)).value_or(Miller{});
    count += static_cast<size_t>(spot.is_indexed());
  });
}

IndexResult index_sweep(Sweep sweep, const IndexOptions& options) {
  if (sweep.spots.size() < kLeastSpots) {
    throw no_lattice(
        fmt::format("Only {} spots were found, too few to index.", sweep.spots.size()));
  }
  const IndexerChoice choice =
      choose_indexers({degrees(sweep.experiment.scan.span()), options.indexer, options.accelerator,
                       options.known.cell.has_value()});
  Solution solution = LatticeFinder(sweep, options).best(choice);
  if (solution.score == 0) {
    throw no_lattice(fmt::format("No lattice explains the {} spots.", sweep.spots.size()));
  }
  IndexResult result{.sweep = std::move(sweep), .indexer = solution.indexer};
  const std::string first = choice.indexers.front()->name();
  result.reason = solution.indexer == first ? choice.reason : first + " did less well";
  result.sweep.experiment = std::move(solution.experiment);
  if (!solution.is_known_cell) admit_superlattice(result.sweep);
  result.rmsd = settle(result.sweep);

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
  if (2 * result.indexed < result.sweep.spots.size()) {
    result.warnings.push_back(
        {"few_spots_indexed",
         fmt::format("Only {} of {} spots lie on the lattice. The rest may be ice, noise or other "
                     "crystals, or the header's geometry may be wrong.",
                     result.indexed, result.sweep.spots.size())});
  }
  return result;
}

}  // namespace harker
