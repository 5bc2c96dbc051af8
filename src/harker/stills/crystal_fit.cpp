#include "harker/stills/crystal_fit.h"

#include <tuple>

#include "harker/core/statistics.h"
#include "harker/index/evidence.h"
#include "harker/index/lattice_fit.h"

namespace harker {
namespace {

// How far from whole numbers a spot's indices may be, step by step. The first are tight, since the
// scatter is learnt from what they admit.
constexpr std::array kTolerances{0.25, 0.3, 0.4, 0.4, 0.4};
constexpr double kLeastScatter = 0.12;
// Squared distances in standard deviations: where a spot's weight is halved, and where it is a
// stray.
constexpr double kHalfWeight = 7, kStray = 25;
constexpr size_t kLeastMatches = 6;

}  // namespace

std::vector<SeenSpot> see_spots(std::span<const StillSpot> spots, const Detector& detector,
                                const Vec3& s0) {
  std::vector<SeenSpot> seen;
  seen.reserve(spots.size());
  for (uint32_t row = 0; row < spots.size(); ++row) {
    const StillSpot& spot = spots[row];
    const Panel& panel = detector.panels[spot.panel];
    const Vec3 position = panel.position(panel.to_millimetres(spot.centroid()));
    const Vec3 normal = panel.normal(), ahead = normal / normal.dot(position);
    const Vec3 round = s0.cross(position);
    const Vec3 outward = round.length() > 0 ? round.cross(normal).unit() : panel.fast;
    const double pixel = std::sqrt(panel.pixel_size.x * panel.pixel_size.y);
    const auto gauge = [&](const Vec3& v) { return (v - ahead * v.dot(position)) / pixel; };
    const double path = position.length();
    const double extent = std::max(spot.area.width() * spot.area.height() / 9.0, 1.0);
    seen.push_back({row,
                    spot.panel,
                    position,
                    position * (s0.length() / path) - s0,
                    {gauge(outward), gauge(normal.cross(outward))},
                    ahead,
                    extent * square(spot.sigma / spot.intensity),
                    square(pixel * s0.length() / path) * std::abs(normal.dot(position)) / path});
  }
  std::ranges::stable_sort(seen, {}, [](const SeenSpot& s) { return s.point.length_squared(); });
  return seen;
}

size_t CrystalFit::indexed() const { return std::ranges::count(matches, true, &Match::is_near); }

double CrystalFit::rmsd() const {
  double sum = 0;
  for (const Match& m : matches) sum += m.is_near ? square(m.misfits[0]) + square(m.misfits[1]) : 0;
  return std::sqrt(ratio_or_unmeasured(sum, static_cast<double>(indexed())));
}

// Leaves each match's weight for its offset as that of an unwidened crystal.
void CrystalFitter::match(CrystalFit& fit, double tolerance) const {
  const ReciprocalBasis basis = basis_of(fit);
  const RealBasis real = basis.inverse();
  fit.matches.clear();
  for (uint32_t n = 0; n < spots_.size(); ++n) {
    const SeenSpot& spot = spots_[n];
    const Miller hkl = index_of(real, spot.point, tolerance);
    if (hkl.is_origin()) continue;
    const Passage passage(basis * hkl.real(), s0_, modes_.lattice().rocking);
    const double nearness = spot.ahead.dot(passage.s1);
    if (!(nearness > 0)) continue;
    fit.matches.push_back({n,
                           hkl,
                           {spot.gauges[0].dot(passage.s1) / nearness,
                            spot.gauges[1].dot(passage.s1) / nearness, passage.offset},
                           {0, 0, 1 / square(passage.width)}});
  }
}

void CrystalFitter::weigh(CrystalFit& fit) const {
  const auto count = static_cast<double>(fit.matches.size());
  // The fit has taken up some of the scatter.
  const double freedom = std::sqrt(count / (count - 2));
  const auto spread_of = [&](const auto& value) {
    std::vector<double> sizes(fit.matches.size());
    std::ranges::transform(fit.matches, sizes.begin(),
                           [&](const Match& m) { return std::abs(value(m)); });
    return kSigmaPerMad * freedom * median(std::move(sizes));
  };
  for (int i = 0; i < 2; ++i) {
    fit.scatter[i] =
        std::max(0.8 * spread_of([&](const Match& m) { return m.misfits[i]; }), kLeastScatter);
  }
  // Towards the model's width, as far as few spots leave it open.
  const double own =
      spread_of([](const Match& m) { return m.misfits[2] * std::sqrt(m.weights[2]); });
  fit.widening = std::pow(std::max(own, 0.05), count / (count + 6));

  const double cell_volume = modes_.lattice().cell.volume();
  std::vector<double> chances;
  for (Match& m : fit.matches) {
    const SeenSpot& spot = spots_[m.spot];
    m.weights = {1 / (square(fit.scatter[0]) + spot.variance),
                 1 / (square(fit.scatter[1]) + spot.variance), m.weights[2] / square(fit.widening)};
    double distance2 = 0;
    for (int i = 0; i < 3; ++i) distance2 += m.weights[i] * square(m.misfits[i]);
    chances.push_back(4 * kPi / 3 * distance2 * cell_volume * spot.pixel_area *
                      std::sqrt(distance2 / (m.weights[0] * m.weights[1] * m.weights[2])));
    m.is_near = distance2 < kStray;
    for (double& weight : m.weights) weight *= m.is_near ? 1 / (1 + distance2 / kHalfWeight) : 0;
  }
  fit.evidence = lattice_evidence(std::move(chances), spots_.size());
}

CrystalFitter::Slopes CrystalFitter::slopes(const CrystalFit& fit, const Match& match) const {
  const SeenSpot& spot = spots_[match.spot];
  const Vec3 r = basis_of(fit) * match.hkl.real();
  const Passage passage(r, s0_, modes_.lattice().rocking);
  std::array<Vec3, 3> by_point{{{}, {}, passage.normal}};
  Slopes slopes{};
  for (int i = 0; i < 2; ++i) {
    const Vec3 gauge = spot.gauges[i] - spot.ahead * match.misfits[i];
    by_point[i] = (gauge - passage.normal * gauge.dot(passage.slide)) / spot.ahead.dot(passage.s1);
    slopes.by_panel[i] = -gauge;
  }
  for (int i = 0; i < 3; ++i) {
    const Vec3 torque = r.cross(by_point[i]);
    for (int axis = 0; axis < 3; ++axis) slopes.by_crystal[i][axis] = torque[axis];
    by_point[i] = fit.turn.transposed() * by_point[i];
  }
  for (size_t mode = 0; mode < fit.strain.size(); ++mode) {
    const Vec3 change = modes_.change(mode) * match.hkl.real();
    for (int i = 0; i < 3; ++i) slopes.by_crystal[i][3 + mode] = by_point[i].dot(change);
  }
  return slopes;
}

CrystalFitter::System CrystalFitter::equations(const CrystalFit& fit) const {
  System system;
  for (const Match& m : fit.matches) {
    if (!m.is_near) continue;
    const Slopes own = slopes(fit, m);
    for (int i = 0; i < 3; ++i) system.add(own.by_crystal[i], -m.misfits[i], m.weights[i]);
  }
  restrain(fit, system);
  return system;
}

CrystalFit CrystalFitter::fit(const ReciprocalBasis& rough) const {
  CrystalFit fit;
  std::tie(fit.turn, fit.strain) = modes_.turn_and_strain(rough);
  for (size_t step = 0; step < kTolerances.size(); ++step) {
    if (step > 0) {
      const System::Row change = equations(fit).solve();
      fit.turn = rotation(Vec3{change[0], change[1], change[2]}) * fit.turn;
      for (size_t mode = 0; mode < fit.strain.size(); ++mode) fit.strain[mode] += change[3 + mode];
    }
    match(fit, kTolerances[step]);
    if (fit.matches.size() < kLeastMatches) return {};
    weigh(fit);
  }
  return fit;
}

}  // namespace harker
