#include "harker/crystal/lattice.h"

#include <algorithm>
#include <gemmi/twin.hpp>

namespace harker {
namespace {

// Whole multiples of the other two edges are taken off the longest until none shortens it, which
// in three dimensions gives the three shortest independent vectors (Semaev 2001).
IntMatrix shortest_vectors(const RealBasis& basis) {
  IntMatrix change;
  const auto length = [&](const Miller& uvw) {
    return (basis.transposed() * uvw.real()).length_squared();
  };
  for (int step = 0; step < 1000; ++step) {
    std::ranges::sort(change.rows, {}, length);
    const IntMatrix before = change;
    for (int i = 1; i < 3; ++i) {
      Miller& row = change.rows[i];
      const auto try_subtracting = [&](int m, int n) {
        const Miller shorter = IntMatrix{{row, change.rows[0], change.rows[1]}}.transposed() *
                               Miller{1, -m, i == 2 ? -n : 0};
        if (length(shorter) < length(row) * (1 - 1e-9)) row = shorter;
      };
      const auto multiple_of = [&](int j) {
        const RealBasis now = change.real() * basis;
        return static_cast<int>(std::lround(now.rows[i].dot(now.rows[j]) / length(change.rows[j])));
      };
      try_subtracting(multiple_of(0), 0);
      try_subtracting(0, multiple_of(1));
      for (const int m : {-1, 1}) {
        for (const int n : {-1, 1}) try_subtracting(m, n);
      }
    }
    if (change == before) break;
  }
  return change;
}

}  // namespace

BasisChange to_reduced(const Cell& primitive) {
  const RealBasis basis = primitive.real_basis();
  const IntMatrix shortest = shortest_vectors(basis);
  // The signs can make the angles either all acute or all obtuse, never both.
  IntMatrix change = shortest;
  for (int flip = 0; flip < 3; ++flip) {
    const auto [a, b, c] = (change.real() * basis).rows;
    const double noise = 1e-9 * c.length_squared();
    const int acute = static_cast<int>(a.dot(b) > noise) + static_cast<int>(a.dot(c) > noise) +
                      static_cast<int>(b.dot(c) > noise);
    if (acute == 0 || acute == 3) break;
    change = shortest;
    change.rows[flip] = -change.rows[flip];
  }
  return BasisChange(change.determinant() > 0 ? change : -change);
}

BasisChange to_reduced(const Cell& cell, const SpaceGroup& group) {
  return to_reduced(group.to_primitive().apply(cell)) * group.to_primitive();
}

LaueGroup lattice_symmetry(const Cell& reduced, double tolerance) {
  LaueGroup group;
  // gemmi lists the axes by rising obliquity, so one that conflicts with better ones is left out.
  for (const auto& [op, obliquity] :
       gemmi::find_lattice_2fold_ops(gemmi::UnitCell(reduced.parameters()), tolerance)) {
    std::vector<IntMatrix> generators = group.rotations();
    IntMatrix& two_fold = generators.emplace_back();
    for (int i = 0; i < 3; ++i) {
      constexpr int kUnit = gemmi::Op::DEN;
      two_fold.rows[i] = {op.rot[0][i] / kUnit, op.rot[1][i] / kUnit, op.rot[2][i] / kUnit};
    }
    group = LaueGroup::generated_by(generators).value_or(group);
  }
  return group;
}

std::vector<BasisChange> reindexing_operators(const LaueGroup& lattice, const LaueGroup& laue,
                                              const BasisChange& to_setting) {
  std::vector<BasisChange> operators;
  for (const IntMatrix& rotation : lattice.coset_representatives(laue)) {
    if (rotation == IntMatrix()) continue;
    operators.push_back(to_setting * BasisChange(rotation) * to_setting.inverse());
  }
  return operators;
}

// gemmi's find_twin_laws finds the same cosets from a Niggli cell, but need not pick the same
// operator from each, and reports quote the operators.
std::vector<BasisChange> reindexing_operators(const Cell& cell, const SpaceGroup& group,
                                              double max_obliquity) {
  const BasisChange reduce = to_reduced(cell, group);
  return reindexing_operators(lattice_symmetry(reduce.apply(cell), max_obliquity),
                              group.laue_group().in_basis(reduce).value_or(LaueGroup()),
                              reduce.inverse());
}

std::vector<BasisChange> matching_bases(const Cell& reduced, const Cell& target,
                                        const SpaceGroup& group, double tolerance) {
  const BasisChange to_target = to_reduced(target, group).inverse();
  const Cell reduced_target = to_target.inverse().apply(target);
  const ReciprocalBasis edges = reduced.real_basis().transposed();
  std::array<std::vector<Miller>, 3> choices;
  static const std::vector<Miller> kShortVectors = indices_within(2);
  for (const Miller& uvw : kShortVectors) {
    for (int i = 0; i < 3; ++i) {
      const double ratio = (edges * uvw.real()).length() / reduced_target.parameters()[i];
      if (std::abs(ratio - 1) <= tolerance) choices[i].push_back(uvw);
    }
  }
  std::vector<std::pair<double, IntMatrix>> found;
  for (const Miller& a : choices[0]) {
    for (const Miller& b : choices[1]) {
      for (const Miller& c : choices[2]) {
        const IntMatrix change{{a, b, c}};
        if (change.determinant() != 1) continue;
        const double distance = BasisChange(change).apply(reduced).distance_to(reduced_target);
        if (distance <= tolerance) found.emplace_back(distance, change);
      }
    }
  }
  std::ranges::sort(found);
  std::vector<BasisChange> changes;
  changes.reserve(found.size());
  for (const auto& match : found) changes.push_back(to_target * BasisChange(match.second));
  return changes;
}

}  // namespace harker
