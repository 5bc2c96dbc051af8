#include "harker/restraints/stereochemistry.h"

#include "harker/core/principal_axes.h"
#include "harker/restraints/geometry.h"

namespace harker {
namespace {

// In A^3 (Vagin et al. 2004, Acta Cryst. D60, 2184), and in angstroms: an overlap that counts as a
// clash is then two sigmas.
constexpr double kChiralSigma = 0.2, kRepulsionSigma = 0.15;
// A soft restraint has a quarter of its weight at this many sigmas.
constexpr double kSoftSigmas = 3;

// A visitor gets each restraint as (atoms, residual in sigmas, factor, slopes), where the factor
// times the slopes are the residual's derivatives.
template <class Visit>
void visit_distance(const Topology::Distance& d, std::span<const Vec3> x, bool is_soft,
                    const Visit& visit) {
  const Vec3& second = x[d.atoms[1]];
  auto now = distance_of(x[d.atoms[0]], d.mate ? *d.mate * second : second);
  if (d.mate) now.slopes[1] = d.mate->rotation.transposed() * now.slopes[1];
  const double z = (now.value - d.length) / d.sigma;
  // Geman and McClure's function: r = z / sqrt(1 + (z / c)^2).
  const double softening = is_soft ? 1 / std::sqrt(1 + square(z / kSoftSigmas)) : 1;
  visit(d.atoms, z * softening, softening * square(softening) / d.sigma, now.slopes);
}

template <class Visit>
void visit_pairs(const Stereochemistry& all, std::span<const Vec3> x, const Visit& visit) {
  for (const auto& d : all.topology->bonds) visit_distance(d, x, false, visit);
  for (const auto& d : all.topology->held) visit_distance(d, x, false, visit);
  for (const auto& d : all.soft) visit_distance(d, x, true, visit);
  for (const Repulsion& r : all.repulsions) {
    const Vec3 between = r.vector(x);
    if (between.length_squared() >= square(r.min_distance)) continue;
    auto now = distance_of(between, {});
    now.slopes[1] = r.rotation->transposed() * now.slopes[1];
    visit(r.atoms, (now.value - r.min_distance) / kRepulsionSigma, 1 / kRepulsionSigma, now.slopes);
  }
}

template <class Visit>
void visit_angles(const Topology& topology, std::span<const Vec3> x, const Visit& visit) {
  for (const auto& [atoms, value, sigma] : topology.angles) {
    const auto now = angle_of(x[atoms[0]], x[atoms[1]], x[atoms[2]]);
    visit(atoms, (now.value - value) / sigma, 1 / sigma, now.slopes);
  }
  for (const auto& [atoms, value, sigma, period] : topology.torsions) {
    // r = (2 / n) sin(n delta / 2) / sigma has n smooth minima, each like delta / sigma.
    const auto now = torsion_of(x[atoms[0]], x[atoms[1]], x[atoms[2]], x[atoms[3]]);
    const double half = period * (now.value - value) / 2;
    visit(atoms, 2 * std::sin(half) / (period * sigma), std::cos(half) / sigma, now.slopes);
  }
  for (const auto& [atoms, volume] : topology.chiralities) {
    const auto now = chiral_volume_of(x[atoms[0]], x[atoms[1]], x[atoms[2]], x[atoms[3]]);
    visit(atoms, (now.value - volume) / kChiralSigma, 1 / kChiralSigma, now.slopes);
  }
}

// The least-squares plane: its centre, and its normal as the first of the axes.
std::pair<Vec3, PrincipalAxes> fitted_plane(const Topology::Plane& plane, std::span<const Vec3> x) {
  Vec3 centre;
  for (const uint32_t a : plane.atoms) centre += x[a] / static_cast<double>(plane.atoms.size());
  Mat3 moments;
  for (const uint32_t a : plane.atoms) moments = moments + outer(x[a] - centre, x[a] - centre);
  return {centre, principal_axes(moments)};
}

// An atom's height over the plane also changes as the plane follows the others by shift and tilt.
void add_plane_rows(const Topology::Plane& plane, std::span<const Vec3> x, SparseRows<Vec3>& rows) {
  const auto [centre, principal] = fitted_plane(plane, x);
  const auto& [normal, across, along] = principal.axes.rows;
  for (const uint32_t a : plane.atoms) {
    for (const uint32_t b : plane.atoms) {
      const Vec3 u = x[a] - centre, v = x[b] - centre;
      const double followed = 1 / static_cast<double>(plane.atoms.size()) +
                              u.dot(across) * v.dot(across) / (principal.values.y + kDegenerate) +
                              u.dot(along) * v.dot(along) / (principal.values.z + kDegenerate);
      rows.add(b, normal * (((a == b ? 1 : 0) - followed) / plane.sigma));
    }
    rows.end_row();
  }
}

}  // namespace

double Stereochemistry::loss(std::span<const Vec3> x, std::span<Vec3> gradient,
                             double weight) const {
  double twice = 0;
  const auto add = [&](const auto& atoms, double residual, double factor, const auto& slopes) {
    twice += square(residual);
    for (size_t i = 0; i < atoms.size(); ++i) {
      gradient[atoms[i]] += slopes[i] * (weight * residual * factor);
    }
  };
  visit_pairs(*this, x, add);
  visit_angles(*topology, x, add);
  // The plane is at its optimum, so its own movement adds nothing to the gradient.
  for (const Topology::Plane& plane : topology->planes) {
    const auto [centre, principal] = fitted_plane(plane, x);
    const Vec3& normal = principal.axes.rows[0];
    for (const uint32_t a : plane.atoms) {
      add(std::array{a}, normal.dot(x[a] - centre) / plane.sigma, 1 / plane.sigma,
          std::array{normal});
    }
  }
  return twice / 2;
}

SparseRows<Vec3> Stereochemistry::jacobian(std::span<const Vec3> x) const {
  SparseRows<Vec3> rows;
  const auto add = [&](const auto& atoms, double /*residual*/, double factor, const auto& slopes) {
    for (size_t i = 0; i < atoms.size(); ++i) rows.add(atoms[i], slopes[i] * factor);
    rows.end_row();
  };
  visit_pairs(*this, x, add);
  visit_angles(*topology, x, add);
  for (const Topology::Plane& plane : topology->planes) add_plane_rows(plane, x, rows);
  return rows;
}

}  // namespace harker
