#include "harker/index/lattice_fit.h"

#include <algorithm>
#include <cmath>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"

namespace harker {
namespace {

// Each pass of refinement takes this fraction of the points, from the inside.
constexpr std::array kRefinedFractions{0.3, 0.5, 0.75, 1.0, 1.0};

std::span<const Vec3> inner(std::span<const Vec3> points, double fraction) {
  const auto count = static_cast<size_t>(fraction * static_cast<double>(points.size()));
  return points.first(std::min(points.size(), std::max<size_t>(count, 40)));
}

// The inverse of a normal matrix, damped so that coplanar points leave the third direction alone.
Mat3 damped_inverse(const Mat3& normal_matrix) {
  return (normal_matrix + Mat3::identity() * (1e-4 * normal_matrix.dot(Mat3::identity()) + 1e-30))
      .inverse();
}

// One vector for each condition n.h = 0 (mod m) with m prime; its first non-zero element is 1.
std::vector<Miller> conditions(int modulus) {
  std::vector<Miller> all{{0, 0, 1}};
  for (int l = 0; l < modulus; ++l) {
    all.push_back({0, 1, l});
    for (int k = 0; k < modulus; ++k) all.push_back({1, k, l});
  }
  return all;
}

// A basis of the lattice that the integers generate together with n / modulus.
Matrix<Indices, Indices> with_fraction(const Miller& n, int modulus) {
  auto rows = Matrix<Indices, Indices>::identity();
  rows.rows[n.h != 0 ? 0 : (n.k != 0 ? 1 : 2)] = n.real() / modulus;
  return rows;
}

}  // namespace

Miller index_of(const RealBasis& basis, const Vec3& point, double tolerance) {
  const FractionalIndex fractional = basis * point;
  const Miller hkl = Miller::nearest(fractional);
  return (fractional - hkl.real()).length_squared() < square(tolerance) ? hkl : Miller{};
}

double lattice_score(const RealBasis& basis, std::span<const Vec3> points) {
  constexpr double kReach = 0.38;
  double sum = 0;
  for (const Vec3& point : points) {
    const FractionalIndex fractional = basis * point;
    const Miller hkl = Miller::nearest(fractional);
    const double closeness = 1 - (fractional - hkl.real()).length_squared() / square(kReach);
    if (!hkl.is_origin()) sum += square(std::max(closeness, 0.0));
  }
  return sum / static_cast<double>(points.size());
}

double lattice_evidence(std::vector<double> chances, size_t total) {
  constexpr double kFitted = 3;  // a fit can bring this many spots onto any lattice
  std::ranges::sort(chances);
  double best = 0, log_binomial = 0;
  for (size_t i = 0; i < chances.size(); ++i) {
    const auto count = static_cast<double>(i + 1), rest = static_cast<double>(total) - count;
    log_binomial += std::log((rest + 1) / count);
    const double chance = std::clamp(chances[i], 1e-6, 0.5);
    // Fewer spots than chance would give are improbable too, but are no evidence.
    if (count <= kFitted || count < chance * static_cast<double>(total)) continue;
    best = std::max(
        best, -log_binomial - (count - kFitted) * std::log(chance) - rest * std::log1p(-chance));
  }
  return best;
}

double evidence_for(const RealBasis& basis, std::span<const Vec3> points) {
  std::vector<double> chances;
  for (const Vec3& point : points) {
    const Miller hkl = index_of(basis, point);
    if (hkl.is_origin()) continue;
    chances.push_back(4 * kPi / 3 * std::pow((basis * point - hkl.real()).length(), 3));
  }
  return lattice_evidence(std::move(chances), points.size());
}

std::complex<double> fourier_coefficient(const Vec3& vector, std::span<const Vec3> points) {
  std::complex<double> sum;
  for (const Vec3& point : points) {
    const double along = vector.dot(point);
    sum += std::polar(1.0F, static_cast<float>(2 * kPi * (along - std::rint(along))));
  }
  return sum / static_cast<double>(points.size());
}

Vec3 lattice_origin(const RealBasis& basis, std::span<const Vec3> points) {
  const auto phase = [&](int i) {
    return std::arg(fourier_coefficient(basis.rows[i], points)) / (2 * kPi);
  };
  return basis.inverse() * FractionalIndex{phase(0), phase(1), phase(2)};
}

Vec3 refine_vector(Vec3 vector, std::span<const Vec3> points) {
  for (const double fraction : kRefinedFractions) {
    const auto used = inner(points, fraction);
    const double offset = std::arg(fourier_coefficient(vector, used)) / (2 * kPi);
    Mat3 normal_matrix;
    Vec3 right_side, centre;
    double total = 1e-9, total_residual = 0;
    for (const Vec3& point : used) {
      const double along = vector.dot(point) - offset;
      const double residual = std::rint(along) - along;
      const double weight = std::max(1 - square(residual / kIndexTolerance), 0.0);
      normal_matrix = normal_matrix + outer(point * weight, point);
      right_side += point * (weight * residual);
      centre += point * weight;
      total += weight;
      total_residual += weight * residual;
    }
    // The fit is about the points' centroid, which eliminates the free offset.
    vector += damped_inverse(normal_matrix - outer(centre / total, centre)) *
              (right_side - centre * (total_residual / total));
  }
  return vector;
}

RealBasis refine_basis(RealBasis basis, std::span<const Vec3> points) {
  for (const double fraction : kRefinedFractions) {
    Mat3 normal_matrix;
    RealBasis right_side;
    for (const Vec3& point : inner(points, fraction)) {
      const FractionalIndex fractional = basis * point;
      const FractionalIndex residual = Miller::nearest(fractional).real() - fractional;
      const double weight = std::max(1 - residual.length_squared() / square(kIndexTolerance), 0.0);
      normal_matrix = normal_matrix + outer(point * weight, point);
      right_side = right_side + outer(residual * weight, point);
    }
    basis = basis + right_side * damped_inverse(normal_matrix);
  }
  return basis;
}

RealBasis reduced_basis(const RealBasis& basis) {
  return to_reduced(Cell::of(basis)).apply(basis.determinant() > 0 ? basis : basis * -1);
}

bool is_same_lattice(const RealBasis& a, const RealBasis& b, double tolerance) {
  const auto change = a * b.inverse();
  return std::abs(std::abs(change.determinant()) - 1) < 0.1 &&
         std::ranges::all_of(
             change.rows,
             [&](const FractionalIndex& row) { return index_residual(row).length() < tolerance; });
}

std::optional<RealBasis> smaller_cell(const RealBasis& basis, std::span<const Vec3> points) {
  std::vector<Miller> indices;
  for (const Vec3& point : points) {
    if (const Miller hkl = index_of(basis, point, kStrictTolerance); !hkl.is_origin()) {
      indices.push_back(hkl);
    }
  }
  constexpr size_t kMinIndexed = 15;  // fewer may obey one of the many conditions by chance
  if (indices.size() < kMinIndexed) return std::nullopt;
  // A condition may be broken by 2% of the indexed points, and by the random ones among them, which
  // are taken to be 5% of the unindexed.
  const size_t allowed = (2 * indices.size() + 5 * (points.size() - indices.size())) / 100;
  const auto is_obeyed = [&](const Miller& n, int modulus) {
    size_t breaking = 0;
    return std::ranges::none_of(indices, [&](const Miller& hkl) {
      return n.dot(hkl) % modulus != 0 && ++breaking > allowed;
    });
  };
  for (const int modulus : {2, 3, 5, 7, 11, 13}) {
    // With so many exceptions allowed, one of the many conditions of a high modulus would pass.
    if (modulus > 5 && 3 * allowed > indices.size()) break;
    for (const Miller& n : conditions(modulus)) {
      if (is_obeyed(n, modulus)) return reduced_basis(with_fraction(n, modulus) * basis);
    }
  }
  return std::nullopt;
}

std::optional<std::array<RealBasis, 2>> twin_cells(const RealBasis& basis,
                                                   std::span<const Vec3> points) {
  // One lattice leaves a quarter or more of its points off two such cells. A twin leaves only
  // strays.
  constexpr double kMaxStrays = 0.02, kMinIndexed = 200, kOneShape = 0.01;
  std::vector<Miller> indices;
  for (const size_t i : spread_indices(points.size(), 3000)) {
    if (const Miller hkl = index_of(basis, points[i], kCloseFit); !hkl.is_origin()) {
      indices.push_back(hkl);
    }
  }
  const auto total = static_cast<double>(indices.size());
  for (const int modulus : {2, 3, 5}) {
    const auto off_both = [&](const Miller& a, const Miller& b) {
      return static_cast<double>(std::ranges::count_if(indices, [&](const Miller& hkl) {
        return a.dot(hkl) % modulus != 0 && b.dot(hkl) % modulus != 0;
      }));
    };
    const auto cell_of = [&](const Miller& n) {
      return reduced_basis(with_fraction(n, modulus) * basis);
    };
    const std::vector<Miller> all = conditions(modulus);
    for (const Miller& first : all) {
      // The stronger of two lattices has half of the points at least.
      if (total < kMinIndexed || 2 * off_both(first, first) > total) continue;
      for (const Miller& second : all) {
        if (second == first || off_both(first, second) > kMaxStrays * total) continue;
        const std::array cells{cell_of(first), cell_of(second)};
        if (!matching_bases(Cell::of(cells[1]), Cell::of(cells[0]), {}, kOneShape).empty()) {
          return cells;
        }
      }
    }
  }
  return std::nullopt;
}

std::optional<RealBasis> larger_cell(const RealBasis& basis, std::span<const Vec3> points) {
  std::vector<Vec3> unindexed;
  for (const Vec3& point : points) {
    if (index_of(basis, point).is_origin()) unindexed.push_back(point);
  }
  // The larger cell must index more of the unindexed points than chance would, by a fraction of
  // those that are indexed already and by a fixed number.
  constexpr double kByChance = 0.15, kMinFraction = 0.05, kMinGained = 8;
  std::optional<RealBasis> best;
  double best_gain =
      std::max(kMinFraction * static_cast<double>(points.size() - unindexed.size()), kMinGained);
  for (const int modulus : {2, 3}) {
    for (const Miller& n : conditions(modulus)) {
      const RealBasis larger =
          reduced_basis((basis.inverse() * with_fraction(n, modulus).transposed()).inverse());
      const auto caught = std::ranges::count_if(unindexed, [&](const Vec3& point) {
        return !index_of(larger, point, kStrictTolerance).is_origin();
      });
      const double beyond_chance =
          static_cast<double>(caught) - kByChance * static_cast<double>(unindexed.size());
      // Spots that only just miss the present lattice gain too, but then the rest fit worse.
      if (beyond_chance > best_gain &&
          lattice_score(larger, points) > lattice_score(basis, points)) {
        best_gain = beyond_chance;
        best = larger;
      }
    }
  }
  return best;
}

double estimate_max_cell(std::span<const Vec3> points) {
  // The inner points are the most complete, and so the likeliest to have their true neighbours.
  const auto near = points.first(std::min<size_t>(points.size(), 2000));
  // A spot that is split, or seen again at its second passage, is one point: within this many 1/A,
  // or this fraction of its length.
  constexpr double kSamePoint = 5e-4, kSamePointFraction = 0.006;
  const auto spacings = ordered_collect<double>(near.size(), 64, [&](auto& found, size_t i) {
    const double floor = square(std::max(kSamePoint, kSamePointFraction * near[i].length()));
    double nearest = 1e9;
    for (const Vec3& other : near) {
      const double distance = (other - near[i]).length_squared();
      if (distance > floor) nearest = std::min(nearest, distance);
    }
    found.push_back(1 / std::sqrt(nearest));
  });
  // A lattice's nearest-neighbour spacings pile up at a few values, and those of noise are spread
  // thin. The longest spacing is taken whose bin holds a quarter as many as the fullest.
  constexpr double kBinRatio = 1.1;
  std::array<int, 100> counts{};
  for (const double spacing : spacings) {
    ++counts[static_cast<size_t>(std::clamp(std::log(spacing) / std::log(kBinRatio), 0.0, 99.0))];
  }
  size_t longest = counts.size() - 1;
  while (4 * counts[longest] < std::ranges::max(counts)) --longest;
  // Small cells cost little to search generously.
  const double spacing = std::pow(kBinRatio, longest + 1);
  return std::max(1.3 * spacing, std::min(2 * spacing, 40.0));
}

}  // namespace harker
