#include "harker/dual_space/inversion.h"

#include <algorithm>

namespace harker {

// Under x -> c - x, an operation (R, t) becomes (R, c - R c - t). The c that takes all into the
// group is sought in eighths of the cell's edges.
Inversion inversion_of(const UnitCell& crystal) {
  const SpaceGroup other = crystal.group().enantiomorph();
  const std::vector<Operation> own = crystal.group().operations(), wanted = other.operations();
  const auto suits = [&](const Vec3& centre) {
    return std::ranges::all_of(own, [&](const Operation& op) {
      return std::ranges::any_of(wanted, [&](const Operation& target) {
        const Mat3 turn = target.rotation - op.rotation;
        const Vec3 gap = centre - op.rotation * centre - op.translation - target.translation;
        return turn.dot(turn) < 1e-6 && (gap - rounded(gap)).length() < 1e-3;
      });
    });
  };
  Vec3 centre;
  for (int n = 1; n < 512 && !suits(centre); ++n) {
    const std::array eighths{n % 8, n / 8 % 8, n / 64};
    centre = Vec3{1.0 * eighths[0], 1.0 * eighths[1], 1.0 * eighths[2]} / 8;
  }
  return {UnitCell(crystal.cell(), other), {Mat3::identity() * -1, crystal.axes() * centre}};
}

}  // namespace harker
