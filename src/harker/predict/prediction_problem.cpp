#include "harker/predict/prediction_problem.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/experiment/attenuation.h"

namespace harker {
namespace {

// More points than this within the resolution limit would not fit in memory as predictions.
constexpr double kMaxLatticePoints = 4e8;

// The furthest that the crystal strays from its mean, in radians or as a strain.
double max_drift(const Crystal& crystal) {
  const RealBasis inverse = crystal.basis.inverse();
  double drift = 0;
  for (const ReciprocalBasis& point : crystal.scan_points) {
    const Mat3 change = point * inverse - Mat3::identity();
    drift = std::max(drift, std::sqrt(change.dot(change)));
  }
  return drift;
}

// The greatest shift of a ray's impact as the ray rotates, in millimetres for each radian.
double max_lever_arm(const Detector& detector) {
  double lever = 0;
  for (const Panel& panel : detector.panels) {
    for (int corner = 0; corner < 4; ++corner) {
      const int x = corner % 2 * panel.width, y = corner / 2 * panel.height;
      const Vec3 place = panel.position({x * panel.pixel_size.x, y * panel.pixel_size.y});
      lever = std::max(lever, place.length_squared() / panel.distance());
    }
  }
  return lever;
}

// Centring conditions go modulo 2 or modulo 3. Multiples of `factor` stand for the classes, since
// they pass the conditions of the other modulus.
uint32_t absent_classes(const SpaceGroup& group, int modulus, int factor) {
  uint32_t bits = 0;
  for (int i = 0; i < modulus * modulus * modulus; ++i) {
    const Miller hkl{factor * (i / modulus / modulus), factor * (i / modulus), factor * i};
    if (group.is_absent_by_centring(hkl)) bits |= 1U << class_of(hkl.h, hkl.k, hkl.l, modulus);
  }
  return bits;
}

}  // namespace

PredictionProblem::PredictionProblem(const Experiment& experiment, const PredictOptions& options)
    : panels(experiment.detector.optics()) {
  const Crystal& crystal = experiment.indexed_crystal();
  const Scan& scan = experiment.scan;
  const Beam& beam = experiment.beam;
  const Cell cell = crystal.cell();
  const double s_max = std::min(1.002 * experiment.detector.max_inverse_d(beam.s0()),
                                1 / options.d_min.value_or(1e-3));
  const double drift = max_drift(crystal);
  const double widest = std::hypot(options.curve.width(std::max({cell.a, cell.b, cell.c}), beam),
                                   options.curve.width(1 / s_max, beam));
  const double margin = std::min(kPi, (options.cutoff * widest + 2 * drift) / options.min_zeta);
  const ReciprocalBasis middle =
      experiment.goniometer.at(scan.start + scan.span() / 2) * crystal.basis;
  const auto max_index = [&](int axis) {
    return s_max * (1 + drift) * middle.inverse().rows[axis].length();
  };
  // The resolution sphere holds 4 pi / 3 s_max^3 V lattice points.
  const double points = 4.2 * std::pow(s_max, 3) * cell.volume();
  if (std::max({max_index(0), max_index(1), max_index(2)}) >= Miller::kIndexLimit ||
      points > kMaxLatticePoints) {
    throw InputError(fmt::format("the cell {} has too many reflections to {:.2f} A: give --d-min",
                                 cell.text(), 1 / s_max));
  }
  // A point crosses the sphere twice in a turn.
  expected_count = static_cast<size_t>(points * (scan.span() + 4 * widest * options.cutoff) / kPi);

  const auto in_laboratory = [&](const ReciprocalBasis& basis) {
    return std::bit_cast<Mat3>(experiment.goniometer.datum * basis);
  };
  bases.reserve(crystal.scan_points.size());
  for (const ReciprocalBasis& point : crystal.scan_points) bases.push_back(in_laboratory(point));
  // A rotation by an angle changes |r + s0|^2 by at most 2 |r| |s0| min(angle, 2).
  const double shell =
      2 * (s_max * (1 + drift)) * beam.s0().length() * std::min(scan.span() / 2 + margin, 2.0);
  setup = {.walk = {middle.column(0), middle.column(1), middle.column(2), beam.s0(),
                    s_max * (1 + drift), shell},
           .basis = in_laboratory(crystal.basis),
           .s0 = beam.s0(),
           .axis = experiment.goniometer.axis,
           .electric = beam.electric(),
           .magnetic = beam.direction.cross(beam.electric()),
           .wavelength = beam.wavelength,
           .bandwidth = beam.bandwidth,
           .polarization = beam.polarization_fraction,
           .medium_mu = medium_attenuation(beam.medium, beam.wavelength),
           .start = scan.start,
           .width = scan.width,
           .margin = margin,
           .middle_cosine = std::cos(scan.start + scan.span() / 2),
           .middle_sine = std::sin(scan.start + scan.span() / 2),
           .min_cosine = std::cos(std::min(scan.span() / 2 + margin, kPi)) - 1e-9,
           .slack = 1 + 3 * drift / options.min_zeta * max_lever_arm(experiment.detector),
           .mosaicity = options.curve.mosaicity(),
           .point_size = options.curve.point_size(),
           .cutoff = options.cutoff,
           .min_zeta = options.min_zeta,
           .d_min = options.d_min.value_or(0),
           .d_max = options.d_max.value_or(HUGE_VAL),
           .z_begin = scan.frames.first - 1,
           .z_end = scan.frames.last,
           .max_h = static_cast<int>(max_index(0)),
           .max_k = static_cast<int>(max_index(1)),
           .scan_points = static_cast<int>(bases.size()),
           .panels = static_cast<int>(panels.size()),
           .is_x_ray = beam.probe == Probe::x_ray ? 1 : 0,
           .absent_mod_2 = absent_classes(crystal.group, 2, 3),
           .absent_mod_3 = absent_classes(crystal.group, 3, 2)};
}

}  // namespace harker
