#include "harker/index/geometry_search.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/index/differences.h"
#include "harker/index/lattice_fit.h"
#include "harker/index/origin_search.h"

namespace harker {
namespace {

// A wedge this narrow may index well about a wrong axis.
constexpr double kNarrowWedge = radians(15);
// The ends of such a wedge cut its spots, which can falsely favour a smaller change of azimuth.
constexpr double kMinWedgeAzimuth = radians(25);
constexpr int kAzimuths = 240;
// The evidence must grow by these fractions: for another lattice or axis, and for another origin of
// the same lattice, which changes only the residuals.
constexpr double kClearGain = 0.2, kOriginGain = 0.04;

bool is_clearly_better(const IndexingSolution& rival, const IndexingSolution& current,
                       double gain) {
  constexpr double kMinGain = 20;  // with few spots, a fraction of the evidence may be chance
  if (rival.score == 0 || (current.is_known_cell && !rival.is_known_cell)) return false;
  return current.score == 0 || rival.evidence > (1 + gain) * current.evidence + kMinGain;
}

bool has_flat_ewald_sphere(const Experiment& experiment) {
  return experiment.beam.probe == Probe::electron;
}

// Rotates the rotation axis about the beam. The crystal keeps its orientation at mid-scan.
Experiment with_axis_rotated(Experiment experiment, double azimuth) {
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

// The azimuth of the axis with the highest score, and that score over the present axis's. The score
// has many maxima, so all azimuths are tried.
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

  IndexingSolution improve(IndexingSolution current) const {
    // On a narrow wedge a multiple of the cell, or a bent one, can make up for much.
    const bool is_narrow = header_.scan.span() < kNarrowWedge;
    if (current.score < kConvincing || (is_narrow && current.score < kFlawless)) {
      current = search_axis_and_centre(std::move(current));
    }
    if (current.score == 0) return current;
    if (is_narrow) current = with_best_axis(std::move(current));
    if (has_flat_ewald_sphere(header_)) current = with_best_sense(current);
    return with_best_origin(std::move(current));
  }

 private:
  IndexingSolution refine_solution(const Experiment& start, const RealBasis& basis,
                                   const std::string& indexer) const {
    IndexingSolution solution = LatticeFinder(start, spots_, options_).refine_solution(basis);
    solution.indexer = indexer;
    return solution;
  }

  IndexingSolution search_axis_and_centre(IndexingSolution current) const {
    const LatticeSearch search = LatticeFinder(header_, spots_, options_).search();
    const Panel& panel = header_.detector.panels.front();
    // A pair's two angles must be so close that the largest error of the beam centre, in 1/A,
    // changes their difference vector by under 0.3 of the smallest reciprocal spacing.
    const double error = beam_search_radius(header_) * panel.pixel_size.x /
                         (panel.distance() * header_.beam.wavelength);
    const DifferenceVectors differences(
        header_, spots_, std::max(0.3 / (search.max_cell * error), 1.5 * header_.scan.width));
    const auto [azimuth, gain] = best_azimuth([&](double angle) {
      return differences.recurrence(with_axis_rotated(header_, angle).goniometer);
    });

    constexpr double kMinRecurrenceGain = 1.1;  // less is noise, and the header's axis stays
    std::vector<double> angles{gain > kMinRecurrenceGain ? azimuth : 0};
    if (has_flat_ewald_sphere(header_)) angles.push_back(angles[0] + kPi);
    if (angles[0] != 0) angles.push_back(0);
    if (header_.scan.span() < kNarrowWedge && current.score == 0) {
      angles.insert(angles.end(), {kPi, kPi / 2, -kPi / 2});
    }
    const auto consider = [&](IndexingSolution rival) {
      if (is_clearly_better(rival, current, kClearGain)) current = std::move(rival);
    };
    for (const double angle : angles) {
      const Experiment start = with_axis_rotated(header_, angle);
      LatticeFinder finder(start, spots_, options_);
      if (angle != 0) consider(finder.best(choice_, false));
      if (current.score < kFlawless) {
        consider(index_off_centre(start, middle_wedge(finder), search));
      }
      if (current.score < kConvincing) {
        consider(index_off_centre(start, differences.vectors(start.goniometer), search));
      }
      if (current.score >= kConvincing) break;
    }
    return current;
  }

  // The points of a thin wedge, which a wrong beam centre moves all alike. Empty if they are few.
  std::vector<Vec3> middle_wedge(const LatticeFinder& finder) const {
    constexpr double kHalfWidth = radians(2);
    constexpr size_t kMinWedgePoints = 150;
    std::vector<double> places(finder.spots().size());
    std::ranges::transform(finder.spots(), places.begin(), &Spot::z);
    const double middle = median(places);
    std::vector<Vec3> points;
    for (size_t i = 0; i < places.size(); ++i) {
      if (std::abs(places[i] - middle) * header_.scan.width <= kHalfWidth) {
        points.push_back(finder.points()[i]);
      }
    }
    if (points.size() < std::min<size_t>(kMinWedgePoints, places.size())) points.clear();
    return points;
  }

  // The vectors' lattice does not depend on the beam centre, which is then found from it.
  IndexingSolution index_off_centre(const Experiment& start, const std::vector<Vec3>& vectors,
                                    const LatticeSearch& search) const {
    IndexingSolution best;
    for (const auto& indexer : choice_.indexers) {
      if (vectors.size() < kMinStillSpots || best.score >= kFlawless) break;
      const std::vector<RealBasis> bases = indexer->propose(vectors, search);
      for (const RealBasis& basis : std::span(bases).first(std::min<size_t>(bases.size(), 2))) {
        for (const Pixels& shift : likely_beam_shifts(start, basis, spots_)) {
          Experiment moved = start;
          moved.shift_beam_centre(shift);
          IndexingSolution solution = refine_solution(moved, basis, indexer->name());
          if (solution.is_better_than(best)) best = std::move(solution);
        }
      }
    }
    return best;
  }

  IndexingSolution with_best_axis(IndexingSolution current) const {
    const std::vector<Spot> inner(spots_.begin(),
                                  spots_.begin() + std::min<ptrdiff_t>(std::ssize(spots_), 1000));
    const auto [azimuth, gain] = best_azimuth([&](double angle) {
      const Experiment rotated = with_axis_rotated(current.experiment, angle);
      const std::vector<Vec3> points = reciprocal_points(rotated, inner);
      return evidence_for(refine_basis(rotated.indexed_crystal().basis.inverse(), points), points);
    });
    if (gain < 1 + kClearGain / 2 || std::cos(azimuth) > std::cos(kMinWedgeAzimuth)) return current;
    const Experiment rotated = with_axis_rotated(current.experiment, azimuth);
    IndexingSolution rival =
        refine_solution(rotated, rotated.indexed_crystal().basis.inverse(), current.indexer);
    return is_clearly_better(rival, current, kClearGain / 2) ? rival : current;
  }

  // With a flat Ewald sphere, the reversed axis gives the lattice's mirror image, a little bent.
  IndexingSolution with_best_sense(const IndexingSolution& current) const {
    Experiment reversed = current.experiment;
    reversed.goniometer.axis = -reversed.goniometer.axis;
    const Vec3 beam = reversed.goniometer.datum.transposed() * reversed.beam.direction;
    IndexingSolution rival =
        refine_solution(reversed,
                        reduced_basis(reversed.indexed_crystal().basis.inverse() *
                                      (Mat3::identity() - outer(beam * 2, beam))),
                        current.indexer);
    return is_clearly_better(rival, current, kOriginGain) ? rival : current;
  }

  // A beam centre that is off by a lattice point still indexes. With X-rays the residuals show the
  // error; with electrons the correlation of Friedel mates does, since both lie on the same frames.
  IndexingSolution with_best_origin(IndexingSolution current) const {
    const std::vector<Origin> origins = other_origins(current.experiment, spots_);
    if (origins.size() < 2) return current;
    // A header this close to the refined centre is hardly there by chance, and gets a margin.
    constexpr double kHeaderPixels = 3;
    // A rival wins on clearly better Friedel mates, in sigmas, unless its residuals are clearly
    // worse; or on better residuals, unless its mates are clearly worse.
    constexpr double kBetterMates = 5, kWorseMates = -3, kMinEvidenceGain = 10;
    const Pixels from = header_.beam_centre().value_or(Pixels()),
                 to = current.experiment.beam_centre().value_or(Pixels());
    const double margin =
        std::hypot(to.x - from.x, to.y - from.y) < kHeaderPixels ? kOriginGain : 0;
    const Origin* best = origins.data();
    for (const Origin& rival : origins) {
      const double mates = rival.friedel_z - best->friedel_z,
                   gain = rival.evidence / best->evidence - 1;
      const double needed = best == origins.data() ? margin + kMinEvidenceGain / best->evidence : 0;
      if ((mates > kBetterMates && gain > -2 * kOriginGain) ||
          (mates > kWorseMates && gain > needed)) {
        best = &rival;
      }
    }
    if (best == origins.data()) return current;
    IndexingSolution moved = refine_solution(
        best->experiment, best->experiment.indexed_crystal().basis.inverse(), current.indexer);
    return moved.score > 0 ? moved : current;
  }

  const Experiment& header_;
  std::vector<Spot> spots_;
  const IndexOptions& options_;
  const IndexerChoice& choice_;
};

}  // namespace

IndexingSolution search_geometry(const Experiment& header, const std::vector<Spot>& spots,
                                 const IndexOptions& options, const IndexerChoice& choice,
                                 IndexingSolution so_far) {
  return GeometrySearch(header, spots, options, choice).improve(std::move(so_far));
}

}  // namespace harker
