#include "harker/crystal/setting.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "harker/crystal/lattice.h"

namespace harker {
namespace {

class BasisFinder {
 public:
  BasisFinder(const LaueGroup& laue, const Cell& reduced)
      : laue_(laue), edges_(laue.symmetrized(reduced).real_basis().transposed()) {}

  /// Right-handed bases along the symmetry directions, the most conventional first.
  std::vector<IntMatrix> bases() const {
    if (laue_.order() == 1) return {IntMatrix()};
    const std::vector<Miller> edges = candidate_edges();
    std::vector<IntMatrix> found;
    for (const Miller& a : edges) {
      for (const Miller& b : edges) {
        for (const Miller& c : edges) {
          const IntMatrix basis{{a, b, c}};
          if (basis.determinant() >= 1 && basis.determinant() <= 4) found.push_back(basis);
        }
      }
    }
    std::ranges::stable_sort(found, {}, [&](const IntMatrix& basis) { return rank(basis); });
    return found;
  }

 private:
  Vec3 vector(const Miller& uvw) const { return edges_ * uvw.real(); }

  // The sort key of a basis. Lengths are rounded, so that equivalent edges compare equal.
  std::tuple<long, bool, long, long, int> rank(const IntMatrix& basis) const {
    const auto length = [&](int i) { return std::lround(1e5 * vector(basis.rows[i]).length()); };
    const bool acute_beta = vector(basis.rows[0]).dot(vector(basis.rows[2])) > 1e-6;
    return {length(0) + length(1) + length(2), acute_beta, length(0), length(1), -basis.trace()};
  }

  // The rotation axes, and for a group with one axis the shortest vectors at right angles to it.
  std::vector<Miller> candidate_edges() const {
    std::vector<Miller> edges = axes_of_order(0);
    const auto three_fold = std::ranges::find(laue_.rotations(), 3, rotation_order);
    const bool cubic = edges.size() == 7 && laue_.order() == 12 && axes_of_order(6).empty();
    if (edges.size() == 1 || (three_fold != laue_.rotations().end() && laue_.order() == 6)) {
      const Miller axis = edges.size() == 1 ? edges[0] : rotation_axis(*three_fold);
      edges = shortest_across(axis);
      edges.push_back(axis);
    } else if (cubic || laue_.order() == 24) {
      edges = axes_of_order(laue_.order() == 24 ? 4 : 2);
    }
    for (size_t i = edges.size(); i-- > 0;) edges.push_back(-edges[i]);
    return edges;
  }

  // The distinct axes of the rotations of one order, or of all rotations if the order is 0.
  std::vector<Miller> axes_of_order(int order) const {
    std::vector<Miller> axes;
    for (const IntMatrix& rotation : laue_.rotations()) {
      if (rotation == IntMatrix() || (order != 0 && rotation_order(rotation) != order)) continue;
      const Miller axis = rotation_axis(rotation);
      if (std::ranges::find(axes, axis) == axes.end()) axes.push_back(axis);
    }
    return axes;
  }

  // The three shortest directions in the net at right angles to an axis. They hold the three
  // choices of a monoclinic cell.
  std::vector<Miller> shortest_across(const Miller& axis) const {
    std::vector<Miller> net;
    for (const Miller& uvw : indices_within(3)) {
      if (uvw > Miller{} && std::gcd(uvw.h, std::gcd(uvw.k, uvw.l)) == 1 &&
          std::abs(vector(uvw).unit().dot(vector(axis).unit())) < 1e-7) {
        net.push_back(uvw);
      }
    }
    std::ranges::stable_sort(net, {}, [&](const Miller& uvw) { return vector(uvw).length(); });
    net.resize(std::min<size_t>(net.size(), 3));
    return net;
  }

  LaueGroup laue_;
  ReciprocalBasis edges_;  // its columns are the real-space edges a, b and c
};

// Whether the group's centring describes exactly the reduced lattice in this basis.
bool has_centring_of(const IntMatrix& basis, const SpaceGroup& group) {
  const double volume = (group.to_primitive() * BasisChange(basis)).real().determinant();
  return std::abs(volume - 1) < 1e-9 && !group.is_absent_by_centring(basis.column(0)) &&
         !group.is_absent_by_centring(basis.column(1)) &&
         !group.is_absent_by_centring(basis.column(2));
}

}  // namespace

std::vector<Setting> settings_of(const LaueGroup& laue, const Cell& reduced,
                                 const std::vector<SpaceGroup>& groups) {
  std::vector<Setting> settings;
  for (const IntMatrix& basis : BasisFinder(laue, reduced).bases()) {
    const auto moved = laue.in_basis(BasisChange(basis));
    if (!moved) continue;
    for (const SpaceGroup& group : groups) {
      if (group.laue_group() == *moved && has_centring_of(basis, group)) {
        settings.push_back({group, BasisChange(basis)});
      }
    }
  }
  std::ranges::stable_sort(settings, {}, [](const Setting& s) { return s.group.number(); });
  return settings;
}

std::vector<Setting> settings_for(const SpaceGroup& group, const std::optional<Cell>& cell,
                                  const Cell& reduced, double tolerance) {
  std::vector<Setting> settings;
  if (cell) {
    for (const BasisChange& change : matching_bases(reduced, *cell, group, kKnownCellTolerance)) {
      settings.push_back({group, change});
    }
    return settings;
  }
  for (const LaueGroup& laue : lattice_symmetry(reduced, tolerance).subgroups()) {
    if (laue.order() != group.laue_group().order()) continue;
    std::ranges::copy(settings_of(laue, reduced, {group}), std::back_inserter(settings));
  }
  return settings;
}

std::optional<Setting> on_axes(const Setting& setting, const BasisChange& axes) {
  const BasisChange to_setting = setting.change * axes.inverse();
  const auto laue = setting.group.laue_group().in_basis(to_setting.inverse());
  // Absences repeat within six along an axis, and within four in a zone.
  static const std::vector<Miller> kIndices = indices_within(6);
  const auto fits = [&](const SpaceGroup& group) {
    return group.number() == setting.group.number() && group.laue_group() == laue &&
           std::abs((group.to_primitive() * axes).real().determinant() - 1) < 1e-9 &&
           std::ranges::all_of(
               kIndices,
               [&](const Miller& hkl) {
                 const auto there = to_setting.apply(hkl);
                 return group.is_absent(hkl) == (!there || setting.group.is_absent(*there));
               });
  };
  if (fits(setting.group)) return Setting{setting.group, axes};
  if (!laue) return std::nullopt;
  const auto found = std::ranges::find_if(SpaceGroup::all_settings(), fits);
  return found == SpaceGroup::all_settings().end() ? std::nullopt
                                                   : std::optional(Setting{*found, axes});
}

LaueGroup reduced_laue_group(const Setting& setting) {
  return setting.group.laue_group().in_basis(setting.change.inverse()).value_or(LaueGroup());
}

Setting symmorphic_setting_of(const LaueGroup& laue, const Cell& reduced) {
  std::vector<Setting> settings = settings_of(laue, reduced);
  std::erase_if(settings, [](const Setting& setting) { return !setting.group.is_symmorphic(); });
  return settings.at(0);
}

bool is_holohedry(const Setting& setting) {
  const std::string& laue = setting.group.laue_class();
  if (laue == "-3m") return setting.group.centring() == 'R';
  return laue == "-1" || laue == "2/m" || laue == "mmm" || laue == "4/mmm" || laue == "6/mmm" ||
         laue == "m-3m";
}

}  // namespace harker
