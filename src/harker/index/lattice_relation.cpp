#include "harker/index/lattice_relation.h"

#include <fmt/core.h>

#include "harker/core/principal_axes.h"
#include "harker/crystal/lattice.h"
#include "harker/index/domain_mixture.h"

namespace harker {
namespace {

// Cells of one crystal form in one sweep differ by less than this (Cell::distance_to).
constexpr double kOneForm = 0.025;
// Two orientations this close are one. Of random pairs of lattices, under one in 10^4 comes as
// close to one of the twin laws that are tried.
constexpr double kSameOrientation = radians(0.3);
constexpr int kMaxTwinIndex = 2;

double angle_of(const Mat3& rotate) {
  return std::acos(std::clamp((rotate.dot(Mat3::identity()) - 1) / 2, -1.0, 1.0));
}

// Every rotation that takes the first lattice onto the second.
std::vector<Mat3> rotations_between(const Crystal& first, const Crystal& second) {
  const auto reduced = [](const Crystal& c) {
    return to_reduced(c.cell(), c.group).apply(c.basis);
  };
  const ReciprocalBasis from = reduced(first), to = reduced(second);
  std::vector<Mat3> all;
  for (const BasisChange& change : matching_bases(Cell::of(to), Cell::of(from), {}, kOneForm)) {
    all.push_back(nearest_rotation(change.apply(to) * from.inverse()));
  }
  return all;
}

}  // namespace

std::optional<double> misorientation(const Crystal& first, const Crystal& second) {
  const std::vector<Mat3> all = rotations_between(first, second);
  if (all.empty()) return std::nullopt;
  return angle_of(std::ranges::min(all, {}, angle_of));
}

bool is_near_earlier_lattice(const Experiment& experiment, int lattice) {
  for (int n = 0; n < lattice; ++n) {
    const auto angle = misorientation(experiment.lattice(n), experiment.lattice(lattice));
    if (angle && *angle < kMaxDomainAngle) return true;
  }
  return false;
}

bool is_known_domain(const Experiment& experiment, const Crystal& crystal) {
  for (int n = 0; n <= std::ssize(experiment.other_lattices); ++n) {
    for (const Domain& domain : experiment.lattice(n).domains) {
      const auto angle = misorientation(experiment.lattice(n).rotated(domain.rotation), crystal);
      if (angle && *angle < kSameOrientation) return true;
    }
  }
  return false;
}

std::string TwinLaw::text() const {
  return fmt::format("180 degrees about the {} {}{} {} {}{}",
                     is_reciprocal ? "normal to the plane" : "direct axis",
                     is_reciprocal ? '(' : '[', axis.h, axis.k, axis.l, is_reciprocal ? ')' : ']');
}

std::optional<TwinLaw> find_twin_law(const Crystal& first, const Crystal& second) {
  const std::vector<Mat3> rotations = rotations_between(first, second);
  std::vector<Miller> axes = indices_within(kMaxTwinIndex);
  std::erase_if(axes, [](const Miller& axis) { return axis <= Miller(); });
  std::ranges::stable_sort(axes, {}, [](const Miller& axis) { return axis.dot(axis); });
  const RealBasis real = first.basis.inverse();
  for (const Miller& axis : axes) {
    for (const bool is_reciprocal : {false, true}) {
      const Vec3 direction = (is_reciprocal ? first.basis : real.transposed()) * axis.real();
      const Mat3 twofold = rotation(direction.unit(), kPi);
      if (std::ranges::any_of(rotations, [&](const Mat3& rotate) {
            return angle_of(rotate * twofold) < kSameOrientation;
          })) {
        return TwinLaw{axis, is_reciprocal, real * twofold * first.basis};
      }
    }
  }
  return std::nullopt;
}

}  // namespace harker
