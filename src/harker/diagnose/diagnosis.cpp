#include "harker/diagnose/diagnosis.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/core/least_squares.h"
#include "harker/core/parallel.h"
#include "harker/core/principal_axes.h"
#include "harker/crystal/elements.h"
#include "harker/crystal/lattice.h"
#include "harker/model/anisotropy.h"

namespace harker {
namespace {

// Cusps and detector gaps cost less than this allows; more means that rotation is missing.
constexpr double kMinCompleteness = 0.85;
// Fewer unique reflections give no useful intensity statistics.
constexpr size_t kMinReflections = 200;
// The cells of two crystals differ by about this many degrees, so less cannot settle the indexing.
constexpr double kAmbiguousObliquity = 0.7;
// An axis's resolution limit is from the reflections this close to it, and needs this many to fill
// its shells.
constexpr double kCone = radians(20);
constexpr size_t kMinInCone = 300;

// The outer shells of sound data lie in the detector's corners, so the inner half decides.
void check_completeness(const MergingStatistics& statistics, std::vector<Warning>& warnings) {
  const auto inner = std::span(statistics.shells).first((statistics.shells.size() + 1) / 2);
  double completeness = 0;
  for (const ShellStatistics& shell : inner) {
    completeness += std::fmax(shell.completeness, 0) / static_cast<double>(inner.size());
  }
  if (completeness >= kMinCompleteness) return;
  warnings.push_back(
      {"low_completeness",
       fmt::format("The data are only {:.0f}% complete to {:.2f} A. Collect more rotation, best "
                   "about another axis or from another crystal, and process all the data together.",
                   100 * completeness, inner.back().d_min)});
}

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

// The anisotropic resolution limits: one along each principal axis of the overall B tensor, after
// Evans and Murshudov (2013), Acta Cryst. D69, 1204.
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

void check_anisotropy(const std::vector<AxisLimit>& axes, std::vector<Warning>& warnings) {
  double best = HUGE_VAL, worst = 0;
  std::vector<std::string> limits;
  for (const AxisLimit& axis : axes) {
    const double d = axis.limit.d_min;
    if (!std::isfinite(d)) continue;
    best = std::min(best, d);
    if (axis.limit.criterion != "edge") worst = std::max(worst, d);
    limits.push_back(fmt::format("{:.2f} A along {}", d, axis.direction));
  }
  const double spread = axes.back().b - axes.front().b;
  // The limits are noisy, so exp(-B / (2 d^2)) must also differ by a factor of e at the best one.
  constexpr double kMinLimitRatio = 1.15;
  if (worst < kMinLimitRatio * best || spread < 2 * square(best)) return;
  warnings.push_back(
      {"anisotropy",
       fmt::format(
           "The data reach {}; the B factors differ by {:.0f} A^2. The outer shells are noise in "
           "some directions: refine with anisotropic scaling, or cut them with --d-min.",
           fmt::join(limits, ", "), spread)});
}

// The mean squared form factor of a protein's atoms other than hydrogen.
double protein_scattering(double s2, Probe probe) {
  const auto of = [&](int element) {
    return square(
        (probe == Probe::electron ? electron_form_factor(element) : xray_form_factor(element))
            .at(s2));
  };
  return 0.64 * of(kCarbon) + 0.17 * of(kNitrogen) + 0.19 * of(kOxygen);
}

// Fits ln(<I> / f^2) = ln k - B s^2 / 2. Wilson's assumption of random atoms fails for a protein at
// low resolution, so the fit starts at kDMax, and needs data beyond kDMin for a slope.
double wilson_b(const std::vector<WilsonPoint>& points, Probe probe) {
  constexpr double kDMax = 4.0, kDMin = 3.3;
  constexpr int kMinShells = 5;
  NormalEquations equations(2);
  int count = 0;
  for (const auto& [s2, intensity] : points) {
    if (s2 < 1 / square(kDMax) || !(intensity > 0)) continue;
    equations.add(std::array{1.0, -s2 / 2}, std::log(intensity / protein_scattering(s2, probe)), 1);
    ++count;
  }
  const auto line = count >= kMinShells && points.back().s2 > 1 / square(kDMin) ? equations.solve()
                                                                                : std::nullopt;
  return line ? (*line)[1] : kNotMeasured;
}

}  // namespace

std::vector<WilsonPoint> wilson_plot(const Observed& observed) {
  const size_t count = std::clamp<size_t>(observed.rows.size() / 60, 1, 40);
  std::vector<WilsonPoint> points(count);
  std::vector<double> members(count);
  for (const Amplitude& a : observed.rows) {
    const size_t i =
        std::min(static_cast<size_t>(a.s2 / observed.rows.back().s2 * static_cast<double>(count)),
                 count - 1);
    ++members[i];
    points[i] = {std::lerp(points[i].s2, a.s2, 1 / members[i]),
                 std::lerp(points[i].intensity, a.intensity.value / a.epsilon, 1 / members[i])};
  }
  std::erase_if(points, [](const WilsonPoint& point) { return point.s2 == 0; });
  return points;
}

Diagnosis diagnose(const MergedData& merged, const Uniques& uniques,
                   const MergingStatistics& statistics, const DiagnosisOptions& options) {
  Diagnosis found;
  for (const BasisChange& op :
       reindexing_operators(merged.cell, merged.group, kAmbiguousObliquity)) {
    found.other_indexings.push_back(op.text());
  }
  check_completeness(statistics, found.warnings);
  if (merged.reflections.size() >= kMinReflections) {
    const Observed observed = Observed::of(merged);
    const WilsonFit fit = fit_wilson(observed);
    const bool is_macromolecule = observed.crystal.asymmetric_volume() > kMacromolecule;
    side_by_side({[&] {
                    if (is_macromolecule) {
                      found.pseudotranslation = find_tncs(observed, fit.expected);
                    }
                  },
                  [&] { found.twinning = test_twinning(observed, fit.expected); },
                  [&] { found.axes = axis_limits(uniques, fit.tensor); },
                  [&] { found.wilson = wilson_plot(observed); }});
    found.wilson_b = wilson_b(found.wilson, options.probe);
    // Electrons scatter more than once, which evens intensities out as twinning does.
    const bool may_be_twin =
        !found.twinning.laws.empty() || (is_macromolecule && options.probe != Probe::electron);
    if (const auto warning = found.twinning.warning(); warning && may_be_twin) {
      found.warnings.push_back(*warning);
    }
    if (found.pseudotranslation) found.warnings.push_back(found.pseudotranslation->warning());
    check_anisotropy(found.axes, found.warnings);
  }
  if (!found.other_indexings.empty() && !options.has_reference) {
    found.warnings.push_back(
        {"indexing_ambiguity",
         fmt::format("This crystal could as well have been indexed as {}. To compare or merge it "
                     "with another, give that one's data as --reference.",
                     fmt::join(found.other_indexings, " or "))});
  }
  return found;
}

}  // namespace harker
