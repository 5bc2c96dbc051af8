#include "harker/index/geometry_search.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/index/differences.h"
#include "harker/index/lattice_fit.h"
#include "harker/index/origin_search.h"

namespace harker {
namespace {

// In radians. A wedge this narrow may index well about a wrong axis.
constexpr double kNarrowWedge = radians(15);
// Its spots, which the scan cuts, can make a lesser turn of the axis look better.
constexpr double kLeastWedgeTurn = radians(25);
constexpr int kAzimuths = 240;
// The share by which the evidence must grow: for another lattice or axis, and for another origin
// of the same lattice, which changes only the residuals.
constexpr double kClearGain = 0.2, kOriginGain = 0.04;

bool is_clearly_better(const Solution& rival, const Solution& held, double gain) {
  if (rival.score == 0 || (held.is_known_cell && !rival.is_known_cell)) return false;
  return held.score == 0 || rival.evidence > (1 + gain) * held.evidence + 20;
}

bool has_flat_sphere(const Experiment& experiment) {
  return experiment.beam.probe == Probe::electron;
}

// With the axis turned about the beam. A crystal stays as it lies at the middle of the scan.
Experiment with_axis_turned(Experiment experiment, double azimuth) {
  Goniometer& goniometer = experiment.goniometer;
  const double middle = experiment.scan.start + experiment.scan.span() / 2;
  const Mat3 before = goniometer.at(middle);
  goniometer.axis = rotation(experiment.beam.direction, azimuth) * goniometer.axis;
  if (experiment.crystal) {
    experiment.crystal->basis =
        goniometer.at(middle).transposed() * before * experiment.crystal->basis;
  }
  return experiment;
}

// The turn of the axis with the highest score, and that score over the present axis's.
std::pair<double, double> best_azimuth(const std::function<double(double)>& score) {
  const auto azimuth = [](size_t n) { return 2 * kPi * static_cast<double>(n) / kAzimuths; };
  std::vector<double> scores(kAzimuths), smooth(kAzimuths);
  parallel_for(kAzimuths, [&](size_t n) { scores[n] = score(azimuth(n)); });
  for (int n = 0; n < kAzimuths; ++n) {
    smooth[n] =
        scores[(n + kAzimuths - 1) % kAzimuths] + 2 * scores[n] + scores[(n + 1) % kAzimuths];
  }
  const size_t best = std::ranges::max_element(smooth) - smooth.begin();
  return {azimuth(best), smooth[best] / std::max(smooth[0], 1e-9)};
}

class GeometrySearch {
 public:
  GeometrySearch(const Experiment& header, const std::vector<Spot>& spots,
                 const IndexOptions& options, const IndexerChoice& choice)
      : header_(header), spots_(by_resolution(header, spots)), options_(options), choice_(choice) {}

  Solution improve(Solution held) const {
    // On a narrow wedge a multiple of the cell, or a bent one, can make up for much.
    const bool is_narrow = header_.scan.span() < kNarrowWedge;
    if (held.score < kConvincing || (is_narrow && held.score < kFlawless)) {
      held = from_the_start(std::move(held));
    }
    if (held.score == 0) return held;
    if (is_narrow) held = with_best_axis(std::move(held));
    if (has_flat_sphere(header_)) held = with_best_sense(held);
    return with_best_origin(std::move(held));
  }

 private:
  Solution develop(const Experiment& start, const RealBasis& basis,
                   const std::string& indexer) const {
    Solution solution = LatticeFinder(start, spots_, options_).develop(basis);
    solution.indexer = indexer;
    return solution;
  }

  Solution from_the_start(Solution held) const {
    const LatticeSearch search = LatticeFinder(header_, spots_, options_).search();
    const Panel& panel = header_.detector.panels.front();
    // Between its two angles, the greatest error of the centre turns by a fifth of a spacing.
    const double error = beam_search_radius(header_) * panel.pixel_size.x /
                         (panel.distance() * header_.beam.wavelength);
    const Differences differences(
        header_, spots_, std::max(0.3 / (search.max_cell * error), 1.5 * header_.scan.width));
    const auto [azimuth, gain] = best_azimuth([&](double turn) {
      return differences.recurrence(with_axis_turned(header_, turn).goniometer);
    });

    std::vector<double> turns{gain > 1.1 ? azimuth : 0};
    if (has_flat_sphere(header_)) turns.push_back(turns[0] + kPi);
    if (turns[0] != 0) turns.push_back(0);
    if (header_.scan.span() < kNarrowWedge && held.score == 0) {
      turns.insert(turns.end(), {kPi, kPi / 2, -kPi / 2});
    }
    const auto consider = [&](Solution rival) {
      if (is_clearly_better(rival, held, kClearGain)) held = std::move(rival);
    };
    for (const double turn : turns) {
      const Experiment start = with_axis_turned(header_, turn);
      LatticeFinder finder(start, spots_, options_);
      if (turn != 0) consider(finder.best(choice_, false));
      if (held.score < kFlawless) consider(off_centre(start, middle_wedge(finder), search));
      if (held.score < kConvincing) {
        consider(off_centre(start, differences.vectors(start.goniometer), search));
      }
      if (held.score >= kConvincing) break;
    }
    return held;
  }

  // Over so little rotation, a wrong centre moves all points alike. Empty if they are too few.
  static std::vector<Vec3> middle_wedge(const LatticeFinder& finder) {
    std::vector<double> places(finder.spots().size());
    std::ranges::transform(finder.spots(), places.begin(), &Spot::z);
    const double middle = median(places);
    std::vector<Vec3> points;
    for (size_t i = 0; i < places.size(); ++i) {
      if (std::abs(places[i] - middle) * finder.scan().width <= radians(2)) {
        points.push_back(finder.points()[i]);
      }
    }
    if (points.size() < std::min<size_t>(150, places.size())) points.clear();
    return points;
  }

  // The vectors' lattice does not depend on the beam centre, which is then found from it.
  Solution off_centre(const Experiment& start, const std::vector<Vec3>& vectors,
                      const LatticeSearch& search) const {
    Solution best;
    for (const auto& indexer : choice_.indexers) {
      if (vectors.size() < kLeastStillSpots || best.score >= kFlawless) break;
      const std::vector<RealBasis> bases = indexer->propose(vectors, search);
      for (const RealBasis& basis : std::span(bases).first(std::min<size_t>(bases.size(), 2))) {
        for (const Pixels& shift : likely_beam_shifts(start, basis, spots_)) {
          Experiment moved = start;
          moved.shift_beam_centre(shift);
          Solution solution = develop(moved, basis, indexer->name());
          if (solution.is_better_than(best)) best = std::move(solution);
        }
      }
    }
    return best;
  }

  Solution with_best_axis(Solution held) const {
    const std::vector<Spot> inner(spots_.begin(),
                                  spots_.begin() + std::min<ptrdiff_t>(std::ssize(spots_), 1000));
    const auto [azimuth, gain] = best_azimuth([&](double turn) {
      const Experiment turned = with_axis_turned(held.experiment, turn);
      const std::vector<Vec3> points = points_of(turned, inner);
      return evidence_for(polish_basis(turned.indexed_crystal().basis.inverse(), points), points);
    });
    if (gain < 1 + kClearGain / 2 || std::cos(azimuth) > std::cos(kLeastWedgeTurn)) return held;
    const Experiment turned = with_axis_turned(held.experiment, azimuth);
    Solution rival = develop(turned, turned.indexed_crystal().basis.inverse(), held.indexer);
    return is_clearly_better(rival, held, kClearGain / 2) ? rival : held;
  }

  // Where the sphere is flat, the opposite axis gives the lattice's mirror image, a little bent.
  Solution with_best_sense(const Solution& held) const {
    Experiment reversed = held.experiment;
    reversed.goniometer.axis = -reversed.goniometer.axis;
    const Vec3 beam = reversed.goniometer.datum.transposed() * reversed.beam.direction;
    Solution rival = develop(reversed,
                             reduced_basis(reversed.indexed_crystal().basis.inverse() *
                                           (Mat3::identity() - outer(beam * 2, beam))),
                             held.indexer);
    return is_clearly_better(rival, held, kOriginGain) ? rival : held;
  }

  // A centre that is a lattice point off still indexes. With X-rays the residuals show it; with
  // electrons, Friedel mates lie on the same frames.
  Solution with_best_origin(Solution held) const {
    const std::vector<Origin> origins = other_origins(held.experiment, spots_);
    if (origins.size() < 2) return held;
    // A header that already agrees with the lattice is hardly there by chance.
    const Pixels from = header_.beam_centre().value_or(Pixels()),
                 to = held.experiment.beam_centre().value_or(Pixels());
    const double gain = std::hypot(to.x - from.x, to.y - from.y) < 3 ? kOriginGain : 0;
    const Origin* best = origins.data();
    for (const Origin& rival : origins) {
      const double symmetry = rival.symmetry - best->symmetry,
                   closer = rival.evidence / best->evidence - 1;
      if ((symmetry > 5 && closer > -2 * kOriginGain) ||
          (symmetry > -3 && closer > (best == origins.data() ? gain + 10 / best->evidence : 0))) {
        best = &rival;
      }
    }
    if (best == origins.data()) return held;
    Solution moved =
        develop(best->experiment, best->experiment.indexed_crystal().basis.inverse(), held.indexer);
    return moved.score > 0 ? moved : held;
  }

  const Experiment& header_;
  std::vector<Spot> spots_;
  const IndexOptions& options_;
  const IndexerChoice& choice_;
};

}  // namespace

Solution search_geometry(const Experiment& header, const std::vector<Spot>& spots,
                         const IndexOptions& options, const IndexerChoice& choice,
                         Solution so_far) {
  return GeometrySearch(header, spots, options, choice).improve(std::move(so_far));
}

}  // namespace harker
