// How well reciprocal points lie on a lattice, and small corrections to it.
#pragma once

#include <complex>
#include <optional>
#include <span>

#include "harker/crystal/miller.h"

namespace harker {

/// A point is indexed if its fractional indices are within this distance of whole numbers.
inline constexpr double kIndexTolerance = 0.3;

/// The origin if the point is not indexed.
Miller index_of(const RealBasis& basis, const Vec3& point, double tolerance = kIndexTolerance);

/// The share of the points on the lattice, each counting less the further off it is. Random points
/// score 0.05.
double lattice_score(const RealBasis& basis, std::span<const Vec3> points);

/// How unlikely it is that strays would lie as near to the lattice (see lattice_evidence). Unlike
/// the score, it goes on growing as the fit gets closer.
double evidence_for(const RealBasis& basis, std::span<const Vec3> points);

/// A larger cell holds more points by chance, and a multiple of the true cell holds all of them. A
/// score times this says which of two lattices is the likelier: doubling must gain 9%.
inline double size_handicap(double volume) { return std::pow(volume, -0.12); }

/// The mean of exp(2 pi i vector . point): its size says how well the points lie on the vector's
/// planes, and its phase how far those miss the origin.
std::complex<double> mean_wave(const Vec3& vector, std::span<const Vec3> points);

/// Where the origin of a reduced lattice lies. A beam centre that is off moves it from zero.
Vec3 lattice_origin(const RealBasis& basis, std::span<const Vec3> points);

/// Least squares on the points that lie near the vector's planes, from the inner points outwards.
Vec3 polish_vector(Vec3 vector, std::span<const Vec3> points);
RealBasis polish_basis(RealBasis basis, std::span<const Vec3> points);

/// Reduced and right-handed.
RealBasis reduced_basis(const RealBasis& basis);

/// Whether each edge of one is a whole sum of the other's, to within this fraction of an edge.
bool is_same_lattice(const RealBasis& a, const RealBasis& b, double tolerance = 0.03);

/// A smaller cell, if the indexed points obey a centring condition in this one.
std::optional<RealBasis> smaller_cell(const RealBasis& basis, std::span<const Vec3> points);
/// A doubled or tripled cell, if many points lie at such fractions between this one's.
std::optional<RealBasis> larger_cell(const RealBasis& basis, std::span<const Vec3> points);

/// The longest edge that the spacing of the points suggests.
double estimate_max_cell(std::span<const Vec3> points);

}  // namespace harker
