#include "harker/crystal/laue_group.h"

#include <algorithm>
#include <numeric>

namespace harker {

std::optional<LaueGroup> LaueGroup::generated_by(std::span<const IntMatrix> rotations) {
  constexpr size_t kLargestOrder = 24;
  LaueGroup group;
  auto& members = group.rotations_;
  for (size_t i = 0; i < members.size(); ++i) {
    for (const IntMatrix& generator : rotations) {
      const IntMatrix product = members[i] * (generator.determinant() < 0 ? -generator : generator);
      if (!group.contains(product)) members.push_back(product);
      if (members.size() > kLargestOrder) return std::nullopt;
    }
  }
  std::ranges::sort(members);
  return group;
}

bool LaueGroup::contains(const BasisChange& change) const {
  return std::ranges::any_of(rotations_,
                             [&](const IntMatrix& m) { return BasisChange(m) == change; });
}

int LaueGroup::position_of(const IntMatrix& rotation) const {
  return static_cast<int>(std::ranges::find(rotations_, rotation) - rotations_.begin());
}

std::optional<LaueGroup> LaueGroup::in_basis(const BasisChange& change) const {
  LaueGroup group = *this;
  for (IntMatrix& rotation : group.rotations_) {
    const auto moved = change.apply(rotation);
    if (!moved) return std::nullopt;
    rotation = *moved;
  }
  std::ranges::sort(group.rotations_);
  return group;
}

std::vector<LaueGroup> LaueGroup::subgroups() const {
  // Two rotations generate any of the eleven proper point groups.
  std::vector<LaueGroup> found;
  for (size_t i = 0; i < rotations_.size(); ++i) {
    for (size_t j = i; j < rotations_.size(); ++j) {
      const auto group = generated_by(std::array{rotations_[i], rotations_[j]});
      if (group && std::ranges::find(found, *group) == found.end()) found.push_back(*group);
    }
  }
  std::ranges::stable_sort(found, {}, &LaueGroup::order);
  return found;
}

std::vector<IntMatrix> LaueGroup::coset_representatives(const LaueGroup& subgroup) const {
  std::vector<IntMatrix> sorted = rotations_, representatives, covered;
  std::ranges::stable_sort(sorted, {}, rotation_order);
  for (const IntMatrix& rotation : sorted) {
    if (std::ranges::find(covered, rotation) != covered.end()) continue;
    representatives.push_back(rotation);
    for (const IntMatrix& own : subgroup.rotations()) covered.push_back(own * rotation);
  }
  return representatives;
}

Miller LaueGroup::representative(const Miller& hkl) const {
  // The largest key is taken. Keys are linear in the indices, so a Friedel mate's lies as far on
  // the other side of the origin's.
  const auto origin = static_cast<int64_t>(Miller{}.key());
  int64_t furthest = 0;
  for (const IntMatrix& rotation : rotations_) {
    furthest = std::max(furthest, std::abs(static_cast<int64_t>((rotation * hkl).key()) - origin));
  }
  return Miller::from_key(origin + furthest);
}

LaueGroup::OrbitPlace LaueGroup::place_in_orbit(const Miller& hkl) const {
  OrbitPlace place{representative(hkl)};
  for (int r = 0, matches = 0; r < order(); ++r) {
    const Miller image = rotations_[r] * place.representative;
    if (image == hkl || image == -hkl) place.rotation = ++matches == 1 ? r : -1;
  }
  return place;
}

Cell LaueGroup::symmetrized(const Cell& cell) const {
  const auto metric = cell.metric();
  Matrix<Indices, Indices> sum;
  for (const IntMatrix& rotation : rotations_) {
    sum = sum + rotation.real() * metric * rotation.real().transposed();
  }
  Cell mean = Cell::of(sum * (1.0 / order()));
  for (double* angle : {&mean.alpha, &mean.beta, &mean.gamma}) {
    if (std::abs(*angle - std::round(*angle)) < 1e-9) *angle = std::round(*angle);
  }
  return mean;
}

int rotation_order(const IntMatrix& rotation) {
  constexpr std::array kOrderByTrace{2, 3, 4, 6, 1};
  return kOrderByTrace.at(rotation.trace() + 1);
}

Miller rotation_axis(const IntMatrix& rotation) {
  // The sum of a rotation's powers projects onto its axis; its rows are real-space vectors.
  for (int i = 0; i < 3; ++i) {
    Miller sum;
    IntMatrix power;
    for (int n = 0; n < rotation_order(rotation); ++n, power = power * rotation) {
      sum = sum + power.rows[i];
    }
    if (sum.is_origin()) continue;
    const int common = std::gcd(sum.h, std::gcd(sum.k, sum.l));
    const Miller axis{sum.h / common, sum.k / common, sum.l / common};
    return std::max(axis, -axis);
  }
  return {};
}

}  // namespace harker
