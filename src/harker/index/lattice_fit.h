// How well reciprocal points lie on a lattice, and small corrections to it.
#pragma once

#include <complex>
#include <optional>
#include <span>
#include <vector>

#include "harker/crystal/miller.h"

namespace harker {

/// A point is indexed if its fractional indices are within this distance of whole numbers. Of
/// random points, 4 pi r^3 / 3 = 11% are.
inline constexpr double kIndexTolerance = 0.3;
/// Tighter limits, for tests that chance must not pass: they admit 3% and 1.4% of random points.
inline constexpr double kStrictTolerance = 0.2, kCloseFit = 0.15;

/// A point's Miller indices, or 0 0 0 if it is not indexed.
Miller index_of(const RealBasis& basis, const Vec3& point, double tolerance = kIndexTolerance);

/// The mean of (1 - (r / 0.38)^2)^2 over the points, where r is the index residual and larger ones
/// count as 0. A perfect lattice scores 1, and random points 0.05.
double lattice_score(const RealBasis& basis, std::span<const Vec3> points);

/// A lattice with less evidence may be just the best of a search's many wrong ones.
inline constexpr double kMinEvidence = 24;

/// The evidence for a lattice, -ln P. `chances` has, for some of `total` spots, the probability p
/// that a random spot lies as near to a lattice point. P is the binomial probability that k spots
/// lie within the k-th smallest p, at the k that makes it least. Moisan and Stival (2004), Int. J.
/// Comput. Vis. 57, 201.
double lattice_evidence(std::vector<double> chances, size_t total);

/// The lattice_evidence of the points. Unlike the score, it goes on growing as the fit gets closer.
double evidence_for(const RealBasis& basis, std::span<const Vec3> points);

/// A larger cell indexes more points by chance, and a multiple of the true cell indexes all of
/// them. Scores are multiplied by this before they are compared, so a doubled cell must gain 9%.
inline double size_handicap(double volume) { return std::pow(volume, -0.12); }

/// The Fourier coefficient <exp(2 pi i vector . point)>. Its amplitude says how well the points lie
/// on the vector's planes, and its phase how far those planes are from the origin.
std::complex<double> fourier_coefficient(const Vec3& vector, std::span<const Vec3> points);

/// The reciprocal vector by which a wrong beam centre has moved a reduced lattice's origin.
Vec3 lattice_origin(const RealBasis& basis, std::span<const Vec3> points);

/// These refine a vector or a basis on the points near its planes, from low resolution outwards.
/// The problem is linear, so a pass is one weighted 3 x 3 solve, and not a Gauss-Newton fit.
Vec3 refine_vector(Vec3 vector, std::span<const Vec3> points);
RealBasis refine_basis(RealBasis basis, std::span<const Vec3> points);

/// The reduced, right-handed basis of the same lattice.
RealBasis reduced_basis(const RealBasis& basis);

/// Whether the matrix between two bases is unimodular, to within `tolerance` in each row.
bool is_same_lattice(const RealBasis& a, const RealBasis& b, double tolerance = 0.03);

/// A smaller cell, if the indexed points obey a centring condition in this one.
std::optional<RealBasis> smaller_cell(const RealBasis& basis, std::span<const Vec3> points);
/// Two smaller cells of one shape, if nearly all the indexed points lie on one of them or the
/// other: a twin by reticular merohedry, whose two lattices together look like a larger cell.
std::optional<std::array<RealBasis, 2>> twin_cells(const RealBasis& basis,
                                                   std::span<const Vec3> points);
/// A doubled or tripled cell, if many points lie at such fractions between this one's.
std::optional<RealBasis> larger_cell(const RealBasis& basis, std::span<const Vec3> points);

/// The longest edge that the spacing of the points suggests.
double estimate_max_cell(std::span<const Vec3> points);

}  // namespace harker
