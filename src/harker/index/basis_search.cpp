#include "harker/index/basis_search.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/scored.h"
#include "harker/core/statistics.h"
#include "harker/index/lattice_fit.h"

namespace harker {
namespace {

constexpr double kShortestEdge = 2;  // in angstroms: no crystal has a shorter one
// These bound the work: every triple of the vectors is scored, and the best bases are refined.
constexpr size_t kMaxVectors = 22, kMaxBases = 12;

// V / (a b c), which is 1 for edges at right angles and 0 for edges in a plane.
double squareness(const RealBasis& basis) {
  return std::abs(basis.determinant()) /
         (basis.rows[0].length() * basis.rows[1].length() * basis.rows[2].length());
}

// The Fourier amplitude of the points at a real-space vector. It is taken as zero if the points lie
// on too few of the vector's planes, since any very short vector has an amplitude near 1.
double periodicity(const Vec3& vector, std::span<const Vec3> points) {
  constexpr double kMinIndexVariance = 0.3;  // more than two adjacent planes can give
  double sum = 0, squares = 0;
  for (const Vec3& point : points) {
    sum += vector.dot(point);
    squares += square(vector.dot(point));
  }
  const auto n = static_cast<double>(points.size());
  const bool crosses_planes =
      squares / n - square(sum / n) > kMinIndexVariance && vector.length() > kShortestEdge;
  return crosses_planes ? std::abs(fourier_coefficient(vector, points)) : 0;
}

// Whether v is a sum of whole multiples of a and b, or of a alone if they are parallel.
bool is_combination(const Vec3& v, const Vec3& a, const Vec3& b) {
  constexpr double kTolerance = 0.03;  // of the length of v
  const Vec3 normal = a.cross(b);
  const double area = normal.length_squared();
  const Vec3 nearest = area > 1e-3 * a.length_squared() * b.length_squared()
                           ? a * std::rint(v.cross(b).dot(normal) / area) +
                                 b * std::rint(a.cross(v).dot(normal) / area)
                           : a * std::rint(v.dot(a) / a.length_squared());
  return (v - nearest).length() < kTolerance * v.length();
}

// Leaving out sums of better vectors keeps a net of short ones from crowding out a long edge.
std::vector<Scored<Vec3>> best_independent(std::vector<Scored<Vec3>> vectors) {
  std::erase_if(vectors, [](const Scored<Vec3>& v) { return !(v.score > 0); });
  std::ranges::stable_sort(vectors, std::greater(), [](const Scored<Vec3>& v) {
    return v.score * size_handicap(v.value.length());
  });
  std::vector<Scored<Vec3>> kept;
  for (const Scored<Vec3>& vector : vectors) {
    if (kept.size() == kMaxVectors) break;
    bool is_new = true;
    for (size_t i = 0; i < kept.size() && is_new; ++i) {
      for (size_t j = i; j < kept.size() && is_new; ++j) {
        is_new = !is_combination(vector.value, kept[i].value, kept[j].value);
      }
    }
    if (is_new) kept.push_back(vector);
  }
  return kept;
}

// A search that reaches far finds mostly long vectors. Their differences give the short ones.
std::vector<Scored<Vec3>> lattice_vectors(std::vector<Vec3> rough, std::span<const Vec3> points) {
  std::vector<Scored<Vec3>> kept;
  for (int round = 0; round < 4 && !rough.empty(); ++round) {
    std::vector<Scored<Vec3>> vectors =
        ordered_collect<Scored<Vec3>>(rough.size(), 4, [&](auto& found, size_t i) {
          const Vec3 vector = refine_vector(rough[i], points);
          found.push_back({vector, periodicity(vector, points)});
        });
    vectors.insert(vectors.end(), kept.begin(), kept.end());
    kept = best_independent(std::move(vectors));
    rough.clear();
    for (size_t i = 0; i < kept.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        const auto [a, b] = std::pair(kept[i].value, kept[j].value);
        const Vec3 difference = a.dot(b) > 0 ? a - b : a + b;
        if (difference.length() < 0.9 * std::max(a.length(), b.length())) {
          rough.push_back(difference);
        }
      }
    }
  }
  return kept;
}

// The shift of the lattice's origin, from the best three vectors that clearly span space. Weaker
// vectors include a thin wedge's side lobes, whose phases are off by a half.
Vec3 common_origin(const std::vector<Scored<Vec3>>& vectors, std::span<const Vec3> points) {
  constexpr double kMinSquareness = 0.3;
  for (size_t i = 0; i < vectors.size(); ++i) {
    for (size_t j = 1; j < i; ++j) {
      const RealBasis basis{{vectors[0].value, vectors[j].value, vectors[i].value}};
      if (squareness(basis) > kMinSquareness) return lattice_origin(reduced_basis(basis), points);
    }
  }
  return {};
}

bool is_plausible(const RealBasis& basis, double max_cell) {
  const Cell cell = Cell::of(basis);
  return cell.is_valid() && std::min({cell.a, cell.b, cell.c}) > kShortestEdge &&
         std::max({cell.a, cell.b, cell.c}) < 2 * max_cell;
}

std::vector<RealBasis> triples(const std::vector<Vec3>& vectors) {
  constexpr double kCoplanar = 0.03;  // a squareness that the vectors' errors alone could give
  std::vector<RealBasis> bases;
  for (size_t i = 0; i < vectors.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      for (size_t k = 0; k < j; ++k) {
        const RealBasis basis{{vectors[i], vectors[j], vectors[k]}};
        if (squareness(basis) > kCoplanar) bases.push_back(reduced_basis(basis));
      }
    }
  }
  return bases;
}

Mat3 frame_of(const Vec3& a, const Vec3& b) {
  const Vec3 normal = a.cross(b).unit();
  return {{a.unit(), normal.cross(a.unit()), normal}};
}

// Rotates the known cell so that two of its short vectors lie on two of those found.
std::vector<RealBasis> orientations_of(const Cell& known, std::span<const Vec3> vectors) {
  // Two pairs match if their lengths and angles do. A nearly parallel pair fixes no orientation.
  constexpr double kLengthTolerance = 0.04, kAngleTolerance = radians(2), kMinSine = 0.2;
  const RealBasis model = known.real_basis();
  std::vector<std::vector<Vec3>> alike(vectors.size());
  for (const Miller& uvw : indices_within(2)) {
    const Vec3 vector = model.transposed() * uvw.real();
    for (size_t i = 0; i < vectors.size(); ++i) {
      const double ratio = vector.length() / vectors[i].length();
      if (std::abs(ratio - 1) < kLengthTolerance) alike[i].push_back(vector);
    }
  }
  std::vector<RealBasis> bases;
  for (size_t i = 0; i < vectors.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double angle = vectors[i].angle_to(vectors[j]);
      if (std::sin(angle) < kMinSine) continue;
      for (const Vec3& a : alike[i]) {
        for (const Vec3& b : alike[j]) {
          if (std::abs(a.angle_to(b) - angle) > kAngleTolerance) continue;
          bases.push_back(model * frame_of(a, b).transposed() * frame_of(vectors[i], vectors[j]) *
                          (vectors[i].length() / a.length()));
        }
      }
    }
  }
  return bases;
}

}  // namespace

std::vector<RealBasis> bases_from_vectors(const std::vector<Vec3>& rough,
                                          std::span<const Vec3> points,
                                          const LatticeSearch& search) {
  // An error in the geometry shows first at high resolution, so the outer fifth is left out.
  std::vector<Vec3> sample;
  const size_t trusted = std::min(points.size(), std::max<size_t>(points.size() * 4 / 5, 400));
  for (const size_t i : spread_indices(std::min<size_t>(trusted, 3000), 700)) {
    sample.push_back(points[i]);
  }
  const std::vector<Scored<Vec3>> scored = lattice_vectors(rough, sample);
  const Vec3 origin = common_origin(scored, sample);
  for (Vec3& point : sample) point = point - origin;
  std::vector<Vec3> vectors(scored.size());
  std::ranges::transform(scored, vectors.begin(), &Scored<Vec3>::value);
  std::vector<RealBasis> bases = triples(vectors);
  if (search.known_cell) {
    const auto best = std::span(vectors).first(std::min<size_t>(vectors.size(), 12));
    std::ranges::copy(orientations_of(*search.known_cell, best), std::back_inserter(bases));
  }

  const auto score = [&](const RealBasis& basis) {
    if (!is_plausible(basis, search.max_cell)) return 0.0;
    return lattice_score(basis, sample) * size_handicap(basis.determinant());
  };
  std::vector<Scored<RealBasis>> ranked(bases.size());
  parallel_for(bases.size(), [&](size_t i) { ranked[i] = {bases[i], score(bases[i])}; });
  sort_best_first(ranked);

  std::vector<Scored<RealBasis>> distinct;
  const auto is_listed = [&](const RealBasis& basis) {
    return std::ranges::any_of(distinct,
                               [&](const auto& o) { return is_same_lattice(basis, o.value); });
  };
  for (size_t i = 0, tried = 0; i < ranked.size() && tried < 3 * kMaxBases; ++i) {
    if (ranked[i].score <= 0 || is_listed(ranked[i].value)) continue;
    ++tried;
    RealBasis basis = refine_basis(ranked[i].value, sample);
    for (int pass = 0; pass < 4 && is_plausible(basis, search.max_cell); ++pass) {
      const auto smaller = smaller_cell(basis, sample);
      if (!smaller) break;
      basis = refine_basis(*smaller, sample);
    }
    if (is_plausible(basis, search.max_cell) && !is_listed(basis)) {
      distinct.push_back({reduced_basis(basis), score(reduced_basis(basis))});
    }
  }
  sort_best_first(distinct);
  bases.clear();
  for (size_t i = 0; i < std::min(distinct.size(), kMaxBases); ++i) {
    bases.push_back(distinct[i].value);
  }
  return bases;
}

}  // namespace harker
