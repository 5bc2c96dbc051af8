#include "harker/index/origin_search.h"

#include <algorithm>
#include <map>

#include "harker/core/parallel.h"
#include "harker/core/scored.h"
#include "harker/core/statistics.h"
#include "harker/index/lattice_finder.h"
#include "harker/index/lattice_fit.h"
#include "harker/refine/refine.h"

namespace harker {
namespace {

constexpr size_t kMaxOriginSpots = 300, kMaxShifts = 3, kMaxOrigins = 60;
// A step of the grid moves an index by up to this much, and a spot counts up to this residual.
constexpr double kIndexStep = 0.2, kShiftCutoff = 0.4;
// The grid can miss the top of a peak, so peaks down to this fraction of the best are kept.
constexpr double kMinFractionOfBest = 0.7;

// A spot's fractional indices, and how they change for each pixel that the beam centre moves.
struct LinearisedSpot {
  FractionalIndex at, by_x, by_y;
};

std::vector<LinearisedSpot> linearise_spots(const Experiment& experiment, const RealBasis& basis,
                                            std::span<const Spot> spots) {
  std::array<Experiment, 2> moved{experiment, experiment};
  moved[0].shift_beam_centre({1, 0});
  moved[1].shift_beam_centre({0, 1});
  std::vector<LinearisedSpot> linearised;
  for (const size_t i :
       spread_indices(std::min(spots.size(), 4 * kMaxOriginSpots), kMaxOriginSpots)) {
    const auto indices = [&](const Experiment& e) { return basis * reciprocal_point(e, spots[i]); };
    const FractionalIndex at = indices(experiment);
    linearised.push_back({at, indices(moved[0]) - at, indices(moved[1]) - at});
  }
  return linearised;
}

double score_at(const std::vector<LinearisedSpot>& linearised, const Pixels& shift) {
  double sum = 0;
  for (const LinearisedSpot& spot : linearised) {
    const FractionalIndex at = spot.at + spot.by_x * shift.x + spot.by_y * shift.y;
    sum += square(std::max(1 - index_residual(at).length_squared() / square(kShiftCutoff), 0.0));
  }
  return sum;
}

// Fisher's z of the Friedel mates' correlation in ln(1 + I), over its sigma of 1 / sqrt(n - 3).
double friedel_z(const Experiment& experiment, const std::vector<Spot>& spots) {
  constexpr size_t kShell = 40, kMinMates = 10;
  const std::vector<Assignment> assigned = assign_spots(experiment, spots);
  std::map<Miller, double> normalised;
  for (size_t first = 0; first < spots.size(); first += kShell) {
    const size_t end = std::min(first + kShell, spots.size());
    const auto strength = [&](size_t i) { return std::log1p(spots[i].intensity); };
    double mean = 0;
    for (size_t i = first; i < end; ++i) mean += strength(i) / static_cast<double>(end - first);
    for (size_t i = first; i < end; ++i) {
      if (assigned[i].lattice == 0) normalised[assigned[i].hkl] = strength(i) - mean;
    }
  }
  Correlation mates;
  for (const auto& [hkl, value] : normalised) {
    if (const auto mate = normalised.find(-hkl); mate != normalised.end() && hkl < -hkl) {
      mates.add(value, mate->second);
    }
  }
  if (mates.count() < kMinMates || std::isnan(mates.value())) return 0;
  return std::atanh(std::clamp(mates.value(), -0.99, 0.99)) * std::sqrt(mates.count() - 3);
}

// A lattice point that could pass for the origin, and the shift of the beam centre onto it.
struct OriginStep {
  Miller hkl;
  Pixels shift;
  double deviation = 0;
};

// The origin itself comes first.
std::vector<OriginStep> steps_near_beam(const Experiment& experiment) {
  constexpr double kMaxDeviation = 0.7;  // of the smallest spacing: beyond it, spots do not index
  const Scan& scan = experiment.scan;
  const Panel& panel = experiment.detector.panels.front();
  const Cell cell = experiment.indexed_crystal().cell();
  const Vec3 s0 = experiment.beam.s0();
  const auto centre = panel.impact(s0);
  if (!centre) return {};
  const double reach =
      beam_search_radius(experiment) * panel.pixel_size.x / panel.distance() * s0.length();
  const double spacing = 1 / std::max({cell.a, cell.b, cell.c});
  const ReciprocalBasis basis =
      experiment.goniometer.at(scan.start + scan.span() / 2) * experiment.indexed_crystal().basis;
  const int limit = std::min(static_cast<int>(reach / spacing), 15), side = 2 * limit + 1;
  std::vector<OriginStep> steps;
  for (int n = 0; n < side * side * side; ++n) {
    const Miller step{n % side - limit, n / side % side - limit, n / (side * side) - limit};
    const Vec3 g = basis * step.real();
    // Over the scan, the point deviates by this much from a fixed shift in the detector's plane.
    const double deviation =
        std::abs(g.dot(s0.unit())) + g.cross(experiment.goniometer.axis).length() * scan.span() / 4;
    const auto at = panel.impact(s0 + g);
    if (g.length() > reach || deviation > kMaxDeviation * spacing || !at) continue;
    const Pixels shift{(at->x - centre->x) / panel.pixel_size.x,
                       (at->y - centre->y) / panel.pixel_size.y};
    steps.push_back({step, shift, deviation});
  }
  std::ranges::stable_sort(
      steps, {}, [](const OriginStep& s) { return std::pair(!s.hkl.is_origin(), s.deviation); });
  steps.resize(std::min(steps.size(), kMaxOrigins));
  return steps;
}

}  // namespace

double beam_search_radius(const Experiment& experiment) {
  return std::max(40.0, 0.02 * experiment.detector.panels.front().width);
}

std::vector<Pixels> likely_beam_shifts(const Experiment& experiment, const RealBasis& basis,
                                       std::span<const Spot> spots) {
  const std::vector<LinearisedSpot> linearised = linearise_spots(experiment, basis, spots);
  double index_per_pixel = 1e-3;
  for (const LinearisedSpot& spot : linearised) {
    index_per_pixel = std::max({index_per_pixel, spot.by_x.length(), spot.by_y.length()});
  }
  const double radius = beam_search_radius(experiment);
  const int reach = static_cast<int>(std::clamp(radius * index_per_pixel / kIndexStep, 10.0, 80.0)),
            side = 2 * reach + 1;
  const auto shift_of = [&](int x, int y) {
    return Pixels{radius * (x - reach) / reach, radius * (y - reach) / reach};
  };
  std::vector<std::vector<double>> scores(side, std::vector<double>(side));
  parallel_for(side, [&](size_t y) {
    for (int x = 0; x < side; ++x) {
      scores[y][x] = score_at(linearised, shift_of(x, static_cast<int>(y)));
    }
  });

  std::vector<Scored<Pixels>> peaks;
  for (int y = 1; y + 1 < side; ++y) {
    for (int x = 1; x + 1 < side; ++x) {
      bool is_peak = true;
      for (int n = 0; n < 9; ++n) {
        is_peak = is_peak && (n == 4 || scores[y + n / 3 - 1][x + n % 3 - 1] < scores[y][x]);
      }
      if (is_peak) peaks.push_back({shift_of(x, y), scores[y][x]});
    }
  }
  sort_best_first(peaks);
  std::vector<Pixels> shifts;
  for (const auto& [shift, score] : peaks) {
    if (shifts.size() < kMaxShifts && score > kMinFractionOfBest * peaks[0].score) {
      shifts.push_back(shift);
    }
  }
  return shifts;
}

std::vector<Origin> other_origins(const Experiment& experiment, const std::vector<Spot>& spots) {
  const std::vector<OriginStep> steps = steps_near_beam(experiment);
  if (steps.size() < 2) return {};
  std::vector<Spot> sample;
  for (const size_t i : spread_indices(spots.size(), 2 * kMaxOriginSpots)) {
    sample.push_back(spots[i]);
  }
  assign_indices(experiment, sample);
  std::vector<Origin> origins(steps.size(), {experiment, 1});
  parallel_for(steps.size(), [&](size_t n) {
    std::vector<Spot> own = sample;
    for (Spot& spot : own) {
      if (spot.is_indexed()) spot.hkl = spot.hkl - steps[n].hkl;
    }
    Experiment& moved = origins[n].experiment;
    moved.shift_beam_centre(steps[n].shift);
    try {
      moved = refine(moved, own, {.scan_varying = false}).experiment;
    } catch (const NoResult&) {
      return;
    }
    origins[n].evidence +=
        evidence_for(moved.indexed_crystal().basis.inverse(), reciprocal_points(moved, own));
    origins[n].friedel_z = friedel_z(
        moved, {spots.begin(), spots.begin() + std::min<ptrdiff_t>(std::ssize(spots), 2000)});
  });
  return origins;
}

}  // namespace harker
