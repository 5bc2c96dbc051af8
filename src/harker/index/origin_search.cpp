#include "harker/index/origin_search.h"

#include <algorithm>
#include <map>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/index/assign.h"

namespace harker {
namespace {

constexpr size_t kMostSpots = 300, kMostShifts = 6;
// A quarter-cell's worth of steps leaves a peak at most this much too low.
constexpr double kLeastShareOfBest = 0.7;

// A spot's fractional indices, and how they change for each pixel that the beam centre moves.
struct Mover {
  FractionalIndex at, by_x, by_y;
};

std::vector<Mover> movers_of(const Experiment& experiment, const RealBasis& basis,
                             std::span<const Spot> spots) {
  std::array<Experiment, 2> moved{experiment, experiment};
  moved[0].shift_beam_centre({1, 0});
  moved[1].shift_beam_centre({0, 1});
  std::vector<Mover> movers;
  for (const size_t i : spread_indices(std::min(spots.size(), 4 * kMostSpots), kMostSpots)) {
    const auto indices = [&](const Experiment& e) {
      return basis * e.reciprocal_vector(spots[i].panel, spots[i].centroid, spots[i].z);
    };
    const FractionalIndex at = indices(experiment);
    movers.push_back({at, indices(moved[0]) - at, indices(moved[1]) - at});
  }
  return movers;
}

double score_at(const std::vector<Mover>& movers, const Pixels& shift) {
  double sum = 0;
  for (const Mover& mover : movers) {
    const FractionalIndex at = mover.at + mover.by_x * shift.x + mover.by_y * shift.y;
    sum +=
        square(std::max(1 - (at - Miller::nearest(at).real()).length_squared() / square(0.4), 0.0));
  }
  return sum;
}

}  // namespace

double beam_search_radius(const Experiment& experiment) {
  return std::max(40.0, 0.02 * experiment.detector.panels.front().width);
}

std::vector<Pixels> likely_beam_shifts(const Experiment& experiment, const RealBasis& basis,
                                       std::span<const Spot> spots) {
  const std::vector<Mover> movers = movers_of(experiment, basis, spots);
  double speed = 1e-3;
  for (const Mover& mover : movers) {
    speed = std::max({speed, mover.by_x.length(), mover.by_y.length()});
  }
  const double radius = beam_search_radius(experiment);
  const int reach = static_cast<int>(std::clamp(radius * speed / 0.2, 10.0, 80.0)),
            side = 2 * reach + 1;
  const auto shift_of = [&](int x, int y) {
    return Pixels{radius * (x - reach) / reach, radius * (y - reach) / reach};
  };
  std::vector<std::vector<double>> scores(side, std::vector<double>(side));
  parallel_for(side, [&](size_t y) {
    for (int x = 0; x < side; ++x) {
      scores[y][x] = score_at(movers, shift_of(x, static_cast<int>(y)));
    }
  });

  std::vector<std::pair<double, Pixels>> peaks;
  for (int y = 1; y + 1 < side; ++y) {
    for (int x = 1; x + 1 < side; ++x) {
      bool is_peak = true;
      for (int n = 0; n < 9; ++n) {
        is_peak = is_peak && (n == 4 || scores[y + n / 3 - 1][x + n % 3 - 1] < scores[y][x]);
      }
      if (is_peak) peaks.emplace_back(scores[y][x], shift_of(x, y));
    }
  }
  std::ranges::stable_sort(peaks, std::greater(), [](const auto& peak) { return peak.first; });
  std::vector<Pixels> shifts;
  for (const auto& [score, shift] : peaks) {
    if (shifts.size() < kMostShifts && score > kLeastShareOfBest * peaks[0].first) {
      shifts.push_back(shift);
    }
  }
  return shifts;
}

double friedel_agreement(const Experiment& experiment, const std::vector<Spot>& spots) {
  constexpr size_t kShell = 40;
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
  if (mates.count() < 10 || std::isnan(mates.value())) return 0;
  return std::atanh(std::clamp(mates.value(), -0.99, 0.99)) * std::sqrt(mates.count() - 3);
}

}  // namespace harker
