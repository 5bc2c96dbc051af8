#include "harker/stills/crystal_fit.h"

#include <tuple>

#include "harker/core/statistics.h"
#include "harker/index/lattice_fit.h"

namespace harker {
namespace {

// How far from whole numbers a spot's indices may be, step by step. The first are tight, since the
// errors are learnt from what they admit.
constexpr std::array kTolerances{0.25, 0.3, 0.4, 0.4, 0.4};
// In pixels. A few spots can fit far better than any prediction is good.
constexpr double kMinSigmaXy = 0.12;
// A spot's weight is halved at the first of these values of chi^2, and it is an outlier from the
// second on.
constexpr double kHalfWeightChiSquared = 7, kOutlierChiSquared = 25;
// Six spots give twice as many residuals as there are parameters.
constexpr size_t kMinMatches = 6;

}  // namespace

std::vector<MappedSpot> map_spots(std::span<const StillSpot> spots, const Detector& detector,
                                  const Vec3& s0) {
  std::vector<MappedSpot> mapped;
  mapped.reserve(spots.size());
  for (uint32_t row = 0; row < spots.size(); ++row) {
    const StillSpot& spot = spots[row];
    const Panel& panel = detector.panels[spot.panel];
    const Vec3 position = panel.position(panel.to_millimetres(spot.centroid()));
    const Vec3 normal = panel.normal(), plane = normal / normal.dot(position);
    const Vec3 tangential = s0.cross(position);
    const Vec3 radial = tangential.length() > 0 ? tangential.cross(normal).unit() : panel.fast;
    const double pixel = std::sqrt(panel.pixel_size.x * panel.pixel_size.y);
    const auto pixel_axis = [&](const Vec3& v) { return (v - plane * v.dot(position)) / pixel; };
    const double path = position.length();
    const double extent = std::max(spot.area.width() * spot.area.height() / 9.0, 1.0);
    mapped.push_back({row,
                      spot.panel,
                      position,
                      position * (s0.length() / path) - s0,
                      {pixel_axis(radial), pixel_axis(normal.cross(radial))},
                      plane,
                      extent * square(spot.sigma / spot.intensity),
                      square(pixel * s0.length() / path) * std::abs(normal.dot(position)) / path});
  }
  std::ranges::stable_sort(mapped, {},
                           [](const MappedSpot& s) { return s.point.length_squared(); });
  return mapped;
}

size_t CrystalFit::indexed() const {
  return std::ranges::count(matches, true, &SpotMatch::is_indexed);
}

double CrystalFit::rmsd() const {
  double sum = 0;
  for (const SpotMatch& m : matches) {
    if (m.is_indexed) sum += square(m.residuals[0]) + square(m.residuals[1]);
  }
  return std::sqrt(ratio_or_unmeasured(sum, static_cast<double>(indexed())));
}

// Indexes the spots. The excitation errors get the weights of the model's rocking, for weigh().
void CrystalFitter::match(CrystalFit& fit, double tolerance) const {
  const ReciprocalBasis basis = basis_of(fit);
  const RealBasis real = basis.inverse();
  fit.matches.clear();
  for (uint32_t n = 0; n < spots_.size(); ++n) {
    const MappedSpot& spot = spots_[n];
    const Miller hkl = index_of(real, spot.point, tolerance);
    if (hkl.is_origin()) continue;
    const Excitation excitation(basis * hkl.real(), s0_, modes_.lattice().rocking);
    const double depth = spot.plane.dot(excitation.s1);
    if (!(depth > 0)) continue;
    fit.matches.push_back({n,
                           hkl,
                           {spot.pixel_axes[0].dot(excitation.s1) / depth,
                            spot.pixel_axes[1].dot(excitation.s1) / depth, excitation.error},
                           {0, 0, 1 / square(excitation.sigma)}});
  }
}

// Estimates the errors from the median residuals, and sets the weights and the evidence.
void CrystalFitter::weigh(CrystalFit& fit) const {
  const auto count = static_cast<double>(fit.matches.size());
  // The fit has taken up some of the spots' degrees of freedom.
  const double freedom = std::sqrt(count / (count - 2));
  const auto robust_sigma = [&](const auto& value) {
    return kSigmaPerMad * freedom *
           median_of(fit.matches, [&](const SpotMatch& m) { return std::abs(value(m)); });
  };
  for (int i = 0; i < 2; ++i) {
    fit.sigma_xy[i] = std::max(
        0.8 * robust_sigma([&](const SpotMatch& m) { return m.residuals[i]; }), kMinSigmaXy);
  }
  // The rocking width is drawn towards the model's, which counts as six spots.
  const double own =
      robust_sigma([](const SpotMatch& m) { return m.residuals[2] * std::sqrt(m.weights[2]); });
  fit.rocking_factor = std::pow(std::max(own, 0.05), count / (count + 6));

  const double cell_volume = modes_.lattice().cell.volume();
  std::vector<double> chances;
  for (SpotMatch& m : fit.matches) {
    const MappedSpot& spot = spots_[m.spot];
    m.weights = {1 / (square(fit.sigma_xy[0]) + spot.variance),
                 1 / (square(fit.sigma_xy[1]) + spot.variance),
                 m.weights[2] / square(fit.rocking_factor)};
    double chi_squared = 0;
    for (int i = 0; i < 3; ++i) chi_squared += m.weights[i] * square(m.residuals[i]);
    // The chance that a stray spot is as near: the ellipsoid's volume over the reciprocal cell's.
    chances.push_back(4 * kPi / 3 * chi_squared * cell_volume * spot.pixel_area *
                      std::sqrt(chi_squared / (m.weights[0] * m.weights[1] * m.weights[2])));
    m.is_indexed = chi_squared < kOutlierChiSquared;
    const double cauchy = m.is_indexed ? 1 / (1 + chi_squared / kHalfWeightChiSquared) : 0;
    for (double& weight : m.weights) weight *= cauchy;
  }
  fit.evidence = lattice_evidence(std::move(chances), spots_.size());
}

CrystalFitter::Derivatives CrystalFitter::derivatives(const CrystalFit& fit,
                                                      const SpotMatch& match) const {
  const MappedSpot& spot = spots_[match.spot];
  const Vec3 r = basis_of(fit) * match.hkl.real();
  const Excitation excitation(r, s0_, modes_.lattice().rocking);
  std::array<Vec3, 3> by_point{{{}, {}, excitation.normal}};
  Derivatives derivatives{};
  for (int i = 0; i < 2; ++i) {
    const Vec3 pixel_axis = spot.pixel_axes[i] - spot.plane * match.residuals[i];
    by_point[i] = (pixel_axis - excitation.normal * pixel_axis.dot(excitation.ray_shift)) /
                  spot.plane.dot(excitation.s1);
    derivatives.by_panel[i] = -pixel_axis;
  }
  for (int i = 0; i < 3; ++i) {
    const Vec3 torque = r.cross(by_point[i]);
    for (int axis = 0; axis < 3; ++axis) derivatives.by_crystal[i][axis] = torque[axis];
    by_point[i] = fit.orientation.transposed() * by_point[i];
  }
  for (size_t mode = 0; mode < fit.strain.size(); ++mode) {
    const Vec3 change = modes_.change(mode) * match.hkl.real();
    for (int i = 0; i < 3; ++i) derivatives.by_crystal[i][3 + mode] = by_point[i].dot(change);
  }
  return derivatives;
}

CrystalFitter::System CrystalFitter::equations(const CrystalFit& fit) const {
  System system;
  for (const SpotMatch& m : fit.matches) {
    if (!m.is_indexed) continue;
    const Derivatives own = derivatives(fit, m);
    for (int i = 0; i < 3; ++i) system.add(own.by_crystal[i], -m.residuals[i], m.weights[i]);
  }
  restrain(fit, system);
  return system;
}

// Gauss-Newton steps. The spots are indexed and weighted afresh after each, so there is no cost for
// levenberg_marquardt to compare.
CrystalFit CrystalFitter::fit(const ReciprocalBasis& rough) const {
  CrystalFit fit;
  std::tie(fit.orientation, fit.strain) = modes_.decompose(rough);
  for (size_t step = 0; step < kTolerances.size(); ++step) {
    if (step > 0) {
      const System::Row change = equations(fit).solve();
      fit.orientation = rotation(Vec3{change[0], change[1], change[2]}) * fit.orientation;
      for (size_t mode = 0; mode < fit.strain.size(); ++mode) fit.strain[mode] += change[3 + mode];
    }
    match(fit, kTolerances[step]);
    if (fit.matches.size() < kMinMatches) return {};
    weigh(fit);
  }
  return fit;
}

}  // namespace harker
