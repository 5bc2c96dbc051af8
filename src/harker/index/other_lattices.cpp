#include "harker/index/other_lattices.h"

#include <algorithm>
#include <map>

#include "harker/core/statistics.h"
#include "harker/experiment/ice.h"
#include "harker/index/lattice_finder.h"
#include "harker/index/lattice_fit.h"
#include "harker/index/lattice_relation.h"
#include "harker/refine/refine.h"

namespace harker {
namespace {

constexpr size_t kMaxLattices = 5;
constexpr size_t kMinLeftOver = 15, kMaxLeftOver = 4000;
// A sample of so many spots still gives a lattice with 2% of them enough to refine.
constexpr size_t kMaxRefitSpots = 20000;
// Fewer spots may obey a centring condition because they lie in a few planes.
constexpr size_t kMinOwnSpots = 200;
// A lattice with a smaller fraction of the spots does no harm, and the search would only take time.
constexpr double kMinLatticeFraction = 0.02;
// A lattice whose edges are this near another's is that one again: its spots' tails, or its drift.
constexpr double kSameLattice = 0.02;
// Cells of one crystal form in one sweep differ by less than this (Cell::distance_to).
constexpr double kLikeCell = 0.025;
// A spot whose box takes up more of the reciprocal cell covers a lattice point by chance.
constexpr double kLargestCover = 0.3;
// Over a scan of kLongScan or more, one crystal may slip or swell by kNearLattice of an edge.
constexpr double kNearLattice = 0.15, kLongScan = radians(10);

// With a long edge and wide frames, many centroids miss their own lattice point although their
// spots cover it. They line up well enough to pass for a lattice that shares points with the first.
bool covers_lattice_point(const Experiment& experiment, const Spot& spot) {
  const RealBasis basis = experiment.indexed_crystal().basis.inverse();
  const auto index_at = [&](double x, double y, double z) {
    return basis * experiment.reciprocal_vector(spot.panel, {x, y}, z);
  };
  const auto& [area, z0, z1] = spot.box;
  const FractionalIndex centre = index_at(spot.centroid.x, spot.centroid.y, spot.z);
  const FractionalIndex corner = index_at(area.x0, area.y0, z0);
  const std::array ends{index_at(area.x1, area.y0, z0), index_at(area.x0, area.y1, z0),
                        index_at(area.x0, area.y0, z1)};
  double cover = 1;
  for (int i = 0; i < 3; ++i) {
    double length = 0;
    for (const FractionalIndex& end : ends) length += std::abs(end[i] - corner[i]);
    if (2 * std::abs(centre[i] - std::rint(centre[i])) > length) return false;
    cover *= std::min(length, 1.0);
  }
  return cover < kLargestCover;
}

// The points that no lattice explains. A tenth of any spots fall within kIndexTolerance of a
// lattice, so a spot is explained only up to four times the first lattice's median residual.
std::vector<Vec3> left_over(const Experiment& experiment, const std::vector<Spot>& spots,
                            bool skips_ice) {
  const std::vector<Assignment> assigned = assign_spots(experiment, spots);
  std::vector<double> residuals;
  for (const Assignment& a : assigned) {
    if (a.lattice == 0) residuals.push_back(a.residual);
  }
  const double tolerance = std::clamp(4 * median(residuals), kCloseFit, kIndexTolerance);
  std::vector<Spot> rest;
  for (size_t i = 0; i < spots.size(); ++i) {
    const Spot& spot = spots[i];
    if (assigned[i].residual < tolerance) continue;
    if (skips_ice && ice_ring_at(reciprocal_point(experiment, spot).length()) >= 0) continue;
    if (!covers_lattice_point(experiment, spot)) rest.push_back(spot);
  }
  std::ranges::stable_sort(rest, std::greater(), &Spot::intensity);
  rest.resize(std::min(rest.size(), kMaxLeftOver));
  return reciprocal_points(experiment, by_resolution(experiment, rest));
}

bool is_like(const Cell& cell, const Cell& other) {
  return !matching_bases(cell, other, {}, kLikeCell).empty();
}

// Whether a basis is that of a lattice already found, or a sublattice or superlattice of one.
bool is_duplicate(const Experiment& experiment, const RealBasis& basis) {
  const auto is_within = [](const RealBasis& a, const RealBasis& b) {
    return std::ranges::all_of((a * b.inverse()).rows, [](const FractionalIndex& row) {
      return index_residual(row).length() < kSameLattice * row.length();
    });
  };
  const auto repeats = [&](const Crystal& crystal) {
    return is_within(basis, crystal.basis.inverse()) || is_within(crystal.basis.inverse(), basis);
  };
  return repeats(experiment.indexed_crystal()) ||
         std::ranges::any_of(experiment.other_lattices, repeats, &OtherLattice::crystal);
}

// The new lattice with the most evidence among one indexer's first few, if any has enough.
std::optional<RealBasis> next_lattice(const Experiment& experiment, std::span<const Vec3> points,
                                      const IndexerNeeds& needs) {
  // Nine free parameters would bend fewer than kMinToRefine spots onto any lattice.
  constexpr size_t kMaxTried = 4, kMinToRefine = 200, kMinForOtherCell = 100;
  // The first lattice's tails are not random, so the bar rises with the number of spots.
  constexpr double kEvidencePerSpot = 0.02;
  double best_evidence = kMinEvidence + kEvidencePerSpot * static_cast<double>(points.size());
  std::optional<RealBasis> best;
  const Cell cell = experiment.indexed_crystal().cell();
  const IndexerChoice choice = choose_indexers(needs);
  const LatticeSearch search = LatticeSearch::for_cell(cell);
  std::vector<RealBasis> tried;
  for (const RealBasis& rough : choice.indexers.front()->propose(points, search)) {
    if (tried.size() == kMaxTried) break;
    const auto is_repeat = [&](const RealBasis& other) { return is_same_lattice(rough, other); };
    if (std::ranges::any_of(tried, is_repeat)) continue;
    tried.push_back(rough);

    const RealBasis basis = points.size() > kMinToRefine ? refine_basis(rough, points) : rough;
    // A different cell is the best of far more candidates, and may owe much to the first
    // lattice's tails, so it must index most of many spots.
    if (!is_like(Cell::of(basis), cell) &&
        (points.size() < kMinForOtherCell || lattice_score(basis, points) < kConvincing)) {
      continue;
    }
    const double evidence = evidence_for(basis, points);
    if (evidence <= best_evidence || is_duplicate(experiment, basis)) continue;
    best_evidence = evidence;
    best = reduced_basis(basis);
  }
  return best;
}

// Whether the last lattice is only an earlier one after it has slipped. A second crystal so near
// would show most of its reflections a second time, and at least a tenth as many as the first.
bool is_drift(const Experiment& experiment, const std::vector<Spot>& spots) {
  if (experiment.scan.span() < kLongScan) return false;
  const RealBasis last = experiment.other_lattices.back().crystal.basis.inverse();
  const std::vector<Assignment> assigned = assign_spots(experiment, spots);
  const auto count = static_cast<int>(experiment.other_lattices.size());
  for (int n = 0; n < count; ++n) {
    const ReciprocalBasis& basis = experiment.lattice(n).basis;
    // A twin's axes may lie as near to lattice points, but are far away as a rotation.
    if (!is_same_lattice(basis.inverse(), last, kNearLattice) ||
        misorientation(experiment.lattice(n), experiment.lattice(count)).value_or(0) >
            kNearLattice) {
      continue;
    }
    auto change = basis.inverse() * last.inverse();
    for (FractionalIndex& row : change.rows) row = Miller::nearest(row).real();
    std::multimap<Miller, double> seen;
    for (size_t i = 0; i < spots.size(); ++i) {
      if (assigned[i].lattice == n) seen.emplace(assigned[i].hkl, spots[i].z);
    }
    size_t own = 0, twice = 0;
    for (size_t i = 0; i < spots.size(); ++i) {
      if (assigned[i].lattice != count) continue;
      const auto [first, end] = seen.equal_range(Miller::nearest(change * assigned[i].hkl.real()));
      ++own;
      twice += static_cast<size_t>(std::any_of(first, end, [&](const auto& other) {
        return std::abs(other.second - spots[i].z) * experiment.scan.width < kLongScan;
      }));
    }
    if (2 * twice < own || 10 * own < seen.size()) return true;
  }
  return false;
}

// The summed intensity of each lattice's spots, the sweep's own first. Intensities are capped at
// the 98th percentile, so that one spot of ice or salt cannot decide.
std::vector<double> strengths(const Experiment& experiment, const std::vector<Spot>& spots) {
  std::vector<double> sums(experiment.other_lattices.size() + 1, 1e-9), intensities(spots.size());
  std::ranges::transform(spots, intensities.begin(), &Spot::intensity);
  const double strong = quantile(intensities, 0.98);
  const std::vector<Assignment> assigned = assign_spots(experiment, spots);
  for (size_t i = 0; i < spots.size(); ++i) {
    if (assigned[i].residual < kStrictTolerance) {
      sums[assigned[i].lattice] += std::min(spots[i].intensity, strong);
    }
  }
  return sums;
}

void refit(Experiment& experiment, std::vector<Spot>& spots, int lattice, bool scan_varying) {
  Crystal& crystal = experiment.lattice(lattice);
  if (assign_indices(experiment, spots, lattice) < 2 * kMinLeftOver) return;
  Experiment own = experiment;
  own.crystal = crystal;
  try {
    crystal =
        refine(own, spots,
               {.scan_varying = scan_varying, .max_spots = kMaxLeftOver, .holds_instrument = true})
            .experiment.indexed_crystal();
  } catch (const NoResult&) {
    return;  // it stays as the search left it
  }
}

void promote_strongest(Experiment& experiment, const std::vector<Spot>& spots,
                       const KnownCrystal& known) {
  const std::vector<double> sums = strengths(experiment, spots);
  const auto strongest = std::ranges::max_element(sums) - sums.begin();
  if (strongest == 0) return;
  Crystal& rival = experiment.other_lattices[strongest - 1].crystal;
  // Salt is often the stronger and never what is wanted, so a smaller cell does not take over.
  constexpr double kMinVolumeRatio = 0.9;
  if (rival.cell().volume() > kMinVolumeRatio * experiment.indexed_crystal().cell().volume() &&
      (!known.cell || !known.matches(rival.cell()).empty())) {
    std::swap(experiment.indexed_crystal(), rival);
  }
}

// The spots of a second lattice may have made the first one's cell a multiple of the true one. The
// spots that a lattice alone explains show that.
void undo_supercells(Experiment& experiment, std::vector<Spot>& spots) {
  const std::vector<Vec3> points = reciprocal_points(experiment, spots);
  const auto count = static_cast<int>(experiment.other_lattices.size()) + 1;
  std::vector<RealBasis> bases(count);
  for (int n = 0; n < count; ++n) bases[n] = experiment.lattice(n).basis.inverse();
  for (int n = 0; n < count; ++n) {
    std::vector<Vec3> own;
    std::ranges::copy_if(points, std::back_inserter(own), [&](const Vec3& point) {
      return !index_of(bases[n], point, kCloseFit).is_origin() &&
             std::ranges::all_of(bases, [&](const RealBasis& other) {
               return &other == &bases[n] || index_of(other, point).is_origin();
             });
    });
    if (own.size() < kMinOwnSpots) continue;
    RealBasis basis = bases[n];
    while (const auto smaller = smaller_cell(basis, own)) basis = *smaller;
    if (is_same_lattice(basis, bases[n])) continue;
    experiment.lattice(n) = {basis.inverse()};
    refit(experiment, spots, n, false);
  }
}

}  // namespace

bool find_other_lattices(Sweep& sweep, const IndexOptions& options, bool skips_ice) {
  Experiment& experiment = sweep.experiment;
  const std::vector<Spot> spots = bare_sample(sweep.spots, sweep.spots.size());
  std::vector<Spot> sample = bare_sample(spots, kMaxRefitSpots);
  const auto total = static_cast<double>(spots.size());
  const bool may_shrink = !options.known.cell;
  if (const auto cells = twin_cells(experiment.indexed_crystal().basis.inverse(),
                                    reciprocal_points(experiment, sample));
      cells && may_shrink) {
    experiment.crystal = {(*cells)[0].inverse()};
    experiment.other_lattices.push_back({{(*cells)[1].inverse()}});
  }
  while (experiment.other_lattices.size() + 1 < kMaxLattices) {
    const std::vector<Vec3> rest = left_over(experiment, spots, skips_ice);
    const double fraction =
        rest.size() == kMaxLeftOver ? 1 : static_cast<double>(rest.size()) / total;
    if (rest.size() < kMinLeftOver || fraction < kMinLatticeFraction) break;
    auto basis = next_lattice(experiment, rest, {0, kKnownCellIndexer, options.accelerator, true});
    if (!basis && fraction > 5 * kMinLatticeFraction) {
      basis = next_lattice(experiment, rest,
                           {degrees(experiment.scan.span()), "auto", options.accelerator});
    }
    if (!basis) break;
    experiment.other_lattices.push_back({{basis->inverse()}});
    const auto last = static_cast<int>(experiment.other_lattices.size());
    refit(experiment, sample, last, false);
    // A false lattice bends as it is refined.
    if (!is_like(experiment.other_lattices.back().crystal.cell(), Cell::of(*basis)) ||
        is_drift(experiment, spots)) {
      experiment.other_lattices.pop_back();
      break;
    }
    // Each lattice had taken some of the others' spots.
    for (int n = 0; n <= last; ++n) refit(experiment, sample, n, false);
  }
  if (experiment.other_lattices.empty()) return false;
  if (may_shrink) undo_supercells(experiment, sample);
  promote_strongest(experiment, sample, options.known);
  return true;
}

void refit_other_lattices(Sweep& sweep, bool scan_varying) {
  std::vector<OtherLattice>& others = sweep.experiment.other_lattices;
  if (others.empty()) return;
  std::vector<Spot> spots = bare_sample(sweep.spots, kMaxRefitSpots);
  for (int n = 1; n <= std::ssize(others); ++n) refit(sweep.experiment, spots, n, scan_varying);
  const std::vector<double> sums = strengths(sweep.experiment, spots);
  for (size_t n = 0; n < others.size(); ++n) others[n].strength = sums[n + 1] / sums[0];
}

std::vector<size_t> count_other_lattices(const Sweep& sweep) {
  std::vector<size_t> counts(sweep.experiment.other_lattices.size());
  if (counts.empty()) return counts;
  for (const Assignment& a : assign_spots(sweep.experiment, sweep.spots)) {
    if (a.lattice > 0) ++counts[a.lattice - 1];
  }
  return counts;
}

}  // namespace harker
