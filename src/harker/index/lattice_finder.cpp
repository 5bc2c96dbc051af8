#include "harker/index/lattice_finder.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/experiment/ice.h"
#include "harker/index/lattice_fit.h"
#include "harker/refine/refine.h"

namespace harker {
namespace {

constexpr size_t kMaxSearchSpots = 8000;
// The lowest score that counts as a lattice: over three times that of random points.
constexpr double kMinLatticeScore = 0.17;
constexpr RefineOptions kQuickRefinement{.scan_varying = false, .max_spots = 2000};

// Whether two ice rings, one of them among the three innermost, hold far more spots than shells as
// thick on both sides. A small cell's spacings are few too, but seldom those of ice.
bool is_iced(const std::vector<Vec3>& points) {
  constexpr double kAside = 0.008;  // in 1/A, from a ring to those shells
  constexpr double kMinRatio = 2, kMinExcess = 20;
  std::vector<std::array<double, 2>> counts(ice_rings().size());
  for (const Vec3& point : points) {
    const double s = point.length();
    if (const int ring = ice_ring_at(s); ring >= 0) {
      ++counts[ring][0];
      continue;
    }
    for (const double beside : {s - kAside, s + kAside}) {
      if (const int ring = ice_ring_at(beside); ring >= 0) counts[ring][1] += 0.5;
    }
  }
  const auto is_crowded = [](const auto& count) {
    return count[0] > kMinRatio * count[1] + kMinExcess;
  };
  return std::ranges::count_if(counts, is_crowded) >= 2 &&
         std::ranges::any_of(std::span(counts).first(3), is_crowded);
}

}  // namespace

SearchSpots search_spots(const Sweep& sweep) {
  const std::vector<Vec3> points = reciprocal_points(sweep.experiment, sweep.spots);
  const bool skips_ice = is_iced(points);
  SearchSpots search;
  std::vector<std::pair<double, const Spot*>> chosen;
  std::vector<double> intensities;
  for (size_t i = 0; i < points.size(); ++i) {
    if (skips_ice && ice_ring_at(points[i].length()) >= 0) continue;
    chosen.emplace_back(points[i].length(), &sweep.spots[i]);
    intensities.push_back(sweep.spots[i].intensity);
  }
  search.on_ice = points.size() - chosen.size();
  const auto count = static_cast<double>(intensities.size());
  // The weakest spots include the noise, and are dropped where there are enough others.
  constexpr double kStrongFraction = 0.7, kMinKept = 300;
  const double kept =
      std::clamp(kStrongFraction * count, std::min(count, kMinKept), 1.0 * kMaxSearchSpots);
  const double min_intensity = quantile(intensities, 1 - kept / std::max(count, 1.0));
  std::erase_if(chosen, [&](const auto& entry) { return entry.second->intensity < min_intensity; });
  chosen = sorted_by(chosen, &std::pair<double, const Spot*>::first);
  for (const size_t i : spread_indices(chosen.size(), 2 * kMaxSearchSpots)) {
    const Spot& s = *chosen[i].second;
    search.spots.push_back({s.panel, s.centroid, s.z, s.variance, s.box, s.intensity});
  }
  return search;
}

std::vector<Vec3> reciprocal_points(const Experiment& experiment, const std::vector<Spot>& spots) {
  std::vector<Vec3> points(spots.size());
  parallel_each(spots.size(), 128,
                [&](size_t i) { points[i] = reciprocal_point(experiment, spots[i]); });
  return points;
}

std::vector<Spot> by_resolution(const Experiment& experiment, const std::vector<Spot>& spots) {
  const std::vector<Vec3> points = reciprocal_points(experiment, spots);
  const std::vector<size_t> order = sorted_by(spread_indices(spots.size(), spots.size()),
                                              [&](size_t i) { return points[i].length_squared(); });
  std::vector<Spot> sorted(spots.size());
  std::ranges::transform(order, sorted.begin(), [&](size_t i) { return spots[i]; });
  return sorted;
}

bool IndexingSolution::is_better_than(const IndexingSolution& other) const {
  // The known cell wins even with half the score, and a gain of under 2% is taken for noise.
  constexpr double kKnownCellBonus = 2, kMinGain = 1.02;
  const auto merit = [](const IndexingSolution& s) {
    return s.score * (s.is_known_cell ? kKnownCellBonus : 1) *
           size_handicap(s.experiment.crystal ? s.experiment.crystal->cell().volume() : 1);
  };
  return merit(*this) > kMinGain * merit(other);
}

LatticeFinder::LatticeFinder(Experiment start, const std::vector<Spot>& spots,
                             const IndexOptions& options)
    : start_(std::move(start)),
      options_(options),
      spots_(by_resolution(start_, spots)),
      points_(reciprocal_points(start_, spots_)) {
  start_.other_lattices.clear();
}

LatticeSearch LatticeFinder::search() const {
  const KnownCrystal& known = options_.known;
  if (!known.cell) return {options_.max_cell ? *options_.max_cell : estimate_max_cell(points_)};
  const Cell cell = to_reduced(*known.cell, known.group.value_or(SpaceGroup())).apply(*known.cell);
  return {options_.max_cell.value_or(LatticeSearch::for_cell(cell).max_cell), cell};
}

IndexingSolution LatticeFinder::best(const IndexerChoice& choice, bool is_thorough) {
  const LatticeSearch usual = search();
  const auto has_found = [&](double score) {
    return best_.score >= score && (best_.is_known_cell || !options_.known.cell);
  };
  // Sparse spots make the estimate too short, and noise or a second lattice too long.
  for (const double factor : {1.0, 2.0, 0.5, 4.0, 0.25}) {
    for (const auto& indexer : choice.indexers) {
      try_indexer(*indexer, {std::clamp(usual.max_cell * factor, 8.0, 2000.0), usual.known_cell});
      if (has_found(kConvincing)) return best_;
    }
    // A good part of the spots on one lattice is all that a twin or an iced crystal gives.
    if (factor == 0.5 && has_found(kConvincing / 2)) break;
    if (options_.max_cell || !is_thorough) break;
  }
  return best_;
}

void LatticeFinder::try_indexer(const Indexer& indexer, const LatticeSearch& search) {
  std::vector<RealBasis> bases = indexer.propose(points_, search);
  std::ranges::stable_partition(bases, [&](const RealBasis& basis) { return is_known(basis); });
  for (size_t i = 0; i < std::min<size_t>(bases.size(), 3) && best_.score < kFlawless; ++i) {
    IndexingSolution solution = refine_solution(bases[i]);
    solution.indexer = indexer.name();
    if (solution.is_better_than(best_)) best_ = std::move(solution);
  }
}

IndexingSolution LatticeFinder::refine_solution(const RealBasis& basis) {
  try {
    IndexingSolution solution = grow(basis);
    constexpr double kSpotsByChance = 10;  // nine free parameters can fit about as many
    const double needed = kMinLatticeScore + kSpotsByChance / static_cast<double>(spots_.size());
    return solution.score >= needed ? solution : IndexingSolution();
  } catch (const NoResult&) {
    return {};  // too few spots lie on it to refine it
  }
}

IndexingSolution LatticeFinder::grow(const RealBasis& basis) {
  Experiment experiment = start_;
  experiment.crystal = Crystal{basis.inverse()};
  std::vector<Vec3> points = points_;
  for (const double fraction : {0.3, 0.6, 1.0, 1.0}) {
    const auto wanted = static_cast<size_t>(fraction * static_cast<double>(points.size()));
    const auto inner =
        std::span(points).first(std::min(std::max<size_t>(wanted, 100), points.size()));
    const RealBasis current = experiment.indexed_crystal().basis.inverse();
    const Vec3 origin = lattice_origin(current, inner);
    for (size_t i = 0; i < spots_.size(); ++i) {
      spots_[i].hkl = i < inner.size() ? index_of(current, points[i] - origin) : Miller{};
    }
    experiment = refine(experiment, spots_, kQuickRefinement).experiment;
    points = reciprocal_points(experiment, spots_);
    ReciprocalBasis& found = experiment.indexed_crystal().basis;
    if (!Cell::of(found).is_valid()) return {};
    RealBasis real = reduced_basis(found.inverse());
    if (fraction == 1 && !is_known(real)) real = smaller_cell(real, points).value_or(real);
    found = real.inverse();
  }
  const RealBasis real = experiment.indexed_crystal().basis.inverse();
  // Two right axes and a false one still put many spots near lattice points, but the false axis
  // then has a far lower Fourier amplitude.
  constexpr double kMinAmplitudeRatio = 0.35;
  std::array<double, 3> amplitudes{};
  for (int i = 0; i < 3; ++i) amplitudes[i] = std::abs(fourier_coefficient(real.rows[i], points));
  if (std::ranges::min(amplitudes) < kMinAmplitudeRatio * std::ranges::max(amplitudes)) return {};
  return {experiment, lattice_score(real, points), evidence_for(real, points), is_known(real)};
}

}  // namespace harker
