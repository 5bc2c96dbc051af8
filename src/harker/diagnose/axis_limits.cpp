#include "harker/diagnose/axis_limits.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/core/principal_axes.h"

namespace harker {
namespace {

// A limit is from the reflections this close to an axis, and needs this many to fill its shells.
constexpr double kCone = radians(20);
constexpr size_t kMinInCone = 300;

std::string direction_text(const UnitCell& crystal, const Vec3& axis) {
  const Mat3 reciprocal =
      Mat3::from_columns(crystal.reciprocal({1, 0, 0}).unit(), crystal.reciprocal({0, 1, 0}).unit(),
                         crystal.reciprocal({0, 0, 1}).unit());
  const Vec3 parts = reciprocal.inverse() * axis;
  std::string text;
  double sign = 0;
  for (int i = 0; i < 3; ++i) {
    if (std::abs(parts[i]) < 0.05) continue;
    if (sign == 0) sign = std::copysign(1, parts[i]);
    if (!text.empty()) text += parts[i] * sign < 0 ? " - " : " + ";
    if (std::abs(parts[i]) < 0.998 * parts.length()) {
      text += fmt::format("{:.2f} ", std::abs(parts[i]));
    }
    text += fmt::format("{}*", "abc"[i]);
  }
  return text;
}

ResolutionLimit limit_along(const Uniques& uniques, const UnitCell& crystal, const Vec3& axis) {
  std::vector<Vec3> images;
  for (const Operation& op : crystal.operations()) images.push_back(op.rotation * axis);
  const auto places =
      ordered_collect<size_t>(uniques.indices.size(), 4096, [&](auto& found, size_t i) {
        const Vec3 s = crystal.reciprocal(uniques.indices[i]).unit();
        if (std::ranges::any_of(images, [&](const Vec3& image) {
              return std::abs(image.dot(s)) > std::cos(kCone);
            })) {
          found.push_back(i);
        }
      });
  if (places.size() < kMinInCone) return {kNotMeasured, ""};
  Uniques cone{
      uniques.group, uniques.cell, {}, {}, [&](size_t i) { return uniques.summary(places[i]); }};
  for (const size_t i : places) {
    cone.indices.push_back(uniques.indices[i]);
    cone.s2.push_back(uniques.s2[i]);
  }
  return resolution_limit(cone, 35);
}

}  // namespace

std::vector<AxisLimit> axis_limits(const Uniques& uniques, const Mat3& tensor) {
  const UnitCell crystal(uniques.cell, uniques.group);
  // Where symmetry makes eigenvalues equal, a tiny perturbation lays the axes along a* and c*.
  const Vec3 a = crystal.reciprocal({1, 0, 0}).unit(), c = crystal.reciprocal({0, 0, 1}).unit();
  const PrincipalAxes principal = principal_axes(tensor + (outer(c, c) - outer(a, a)) * 1e-5);
  std::vector<AxisLimit> limits;
  for (int i = 0; i < 3; ++i) {
    const Vec3& axis = principal.axes.rows[i];
    limits.push_back(
        {direction_text(crystal, axis), principal.values[i], limit_along(uniques, crystal, axis)});
  }
  return limits;
}

}  // namespace harker
