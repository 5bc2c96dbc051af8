#include "harker/refine/parameters.h"

#include "harker/refine/constraints.h"

namespace harker {
namespace {

// Below this lambda / d_min (2 theta under 11.5 degrees) the Ewald sphere counts as flat.
constexpr double kFlatSphere = 0.2;

std::array<Vec3, 2> across(const Vec3& direction) {
  const Vec3 first = perpendicular(direction);
  return {first, direction.cross(first)};
}

Vec3 combined(std::span<const Vec3> directions, std::span<const double> amounts) {
  Vec3 sum;
  for (size_t i = 0; i < directions.size(); ++i) sum += directions[i] * amounts[i];
  return sum;
}

}  // namespace

template <class Visit>
void GeometryParameters::for_each_knot(double z, const Visit& visit) const {
  const SplineBasis::Weights weights = spline_.at(z);
  for (int k = 0; k < weights.count; ++k) {
    visit(kCrystal + (weights.first + k) * per_knot(), weights.value[k]);
  }
  for (int k = 0; k < std::ssize(slips_); ++k) {
    const double past = std::min(z - (slips_[k].frame - 1), 1.0);
    if (past > 0) visit(kCrystal + (spline_.size() + k) * per_knot(), past);
  }
}

GeometryParameters::GeometryParameters(const Experiment& experiment, int intervals, Free free,
                                       Extras extras)
    : beam_tilts_(across(experiment.beam.direction)),
      axis_tilts_(across(experiment.goniometer.axis)),
      pivot_(experiment.detector.centre()),
      strains_(allowed_strains(experiment.indexed_crystal().basis,
                               experiment.indexed_crystal().group.laue_group())),
      spline_(experiment.scan.z_begin(), experiment.scan.z_end(), intervals),
      slips_(intervals > 0 ? experiment.slips : std::vector<Slip>()),
      moves_crystal_(extras.crystal_position),
      modules_(extras.modules ? experiment.detector.module_count() : 0) {
  const Panel& panel = experiment.detector.panels.front();
  detector_axes_ = {panel.fast, panel.normal().cross(panel.fast), panel.normal()};

  // Spots cannot detect a rotation of the whole experiment. Nor, at the small angles of electron
  // diffraction, can they tell the distance from the cell, or a tilt from a lens's distortion. Weak
  // restraints to the starting geometry settle these, and give way wherever the data decide.
  const Vec3 s0 = experiment.beam.s0();
  const bool flat_sphere = experiment.detector.max_inverse_d(s0) < kFlatSphere * s0.length();
  const double tightening = flat_sphere || free != Free::distance ? 1e-5 : 1;
  const double tilt = radians(0.3) * tightening;
  const double distance = panel.distance();
  // A wedge of under 10 degrees cuts its spots, whose angles then all lie near its middle and would
  // drag the rotation axis. So the axis is restrained the more tightly, the narrower the wedge.
  const double axis = radians(std::min(square(degrees(experiment.scan.span()) / 10), 1.0));
  const std::array<double, kCrystal> sigmas{radians(0.1),
                                            radians(0.1),
                                            axis,
                                            axis,
                                            0.02 * distance,
                                            0.02 * distance,
                                            0.005 * distance * tightening,
                                            tilt,
                                            tilt,
                                            radians(0.1)};
  for (int i = 0; i < kCrystal; ++i) {
    restraints_.add({{i, 1}}, free == Free::only_crystal ? 1e-9 : sigmas[i]);
  }
  restrain_crystal(experiment, free, flat_sphere);
  // Modules are mounted to about a pixel.
  for (int i = first_module(); i < size(); ++i) restraints_.add({{i, 1}}, 1);
}

void GeometryParameters::restrain_crystal(const Experiment& experiment, Free free, bool is_flat) {
  struct Sigmas {
    double level, step;
  };
  const Sigmas turn{radians(5), radians(0.1)};
  const Sigmas strain{0.05, free == Free::distance ? 1e-7 : 3e-4};
  // A crystal that strays by more than a few pixels has left the beam.
  const double pixel = experiment.detector.panels.front().pixel_size.x;
  const Sigmas shift{10 * pixel, 0.5 * pixel};
  const int first_slip = kCrystal + spline_.size() * per_knot();
  for (int i = kCrystal; i < first_module(); ++i) {
    const int kind = (i - kCrystal) % per_knot();
    const bool is_strain = kind >= 3 && kind < first_translation();
    const Sigmas& sigmas = kind < 3 ? turn : (is_strain ? strain : shift);
    restraints_.add({{i, 1}}, is_strain && i >= first_slip ? sigmas.step : sigmas.level);
    if (i + per_knot() < first_slip) restraints_.add({{i, -1}, {i + per_knot(), 1}}, sigmas.step);
    if (kind != first_translation()) continue;
    // Along the beam a translation is a change of distance, and is held where that is.
    const Vec3& beam = experiment.beam.direction;
    if (is_flat) restraints_.add({{i, beam.x}, {i + 1, beam.y}, {i + 2, beam.z}}, 1e-3 * pixel);
  }
}

void GeometryParameters::derivatives(const Experiment& experiment, const Spot& spot,
                                     const SpotPrediction& predicted,
                                     std::array<std::vector<Term>, 3>& rows) const {
  const Panel& panel = experiment.detector.panels[spot.panel];
  const Vec3 s0 = experiment.beam.s0();
  const Vec3& r = predicted.r;
  const Vec3 s1 = s0 + r;
  const Vec3 velocity = experiment.goniometer.axis.cross(r);
  const double per_speed = 1 / velocity.dot(s0);

  // The gradients of x and y, in pixels, by s1.
  const auto [along_x, along_y, depth] = panel.projection().rows;
  const double w = depth.dot(s1);
  const Vec3 by_x = (along_x - depth * predicted.position.x) / (w * panel.pixel_size.x);
  const Vec3 by_y = (along_y - depth * predicted.position.y) / (w * panel.pixel_size.y);

  // When the reciprocal-lattice point or the beam changes, the angle changes so that the point
  // stays on the Ewald sphere: d(phi) = -(s1 . dr + r . ds0) / ((axis x r) . s0).
  using Change = std::array<double, 3>;
  const auto effect = [&](const Vec3& dr, const Vec3& ds0) {
    const double dangle = -(s1.dot(dr) + r.dot(ds0)) * per_speed;
    const Vec3 ds1 = ds0 + dr + velocity * dangle;
    return Change{by_x.dot(ds1), by_y.dot(ds1), dangle / experiment.scan.width};
  };
  for (auto& row : rows) row.clear();
  const auto put = [&](int parameter, const Change& change, double factor = 1) {
    for (int i = 0; i < 3; ++i) rows[i].push_back({parameter, change[i] * factor});
  };

  const Mat3 spin = rotation(experiment.goniometer.axis, predicted.angle);
  for (int i = 0; i < 2; ++i) put(kBeam + i, effect({}, beam_tilts_[i].cross(s0)));
  for (int i = 0; i < 2; ++i) {
    put(kAxis + i, effect((axis_tilts_[i] - spin * axis_tilts_[i]).cross(r), {}));
  }
  const Vec3 lever = panel.position(predicted.position) - pivot_;
  for (int i = 0; i < 6; ++i) {
    const Vec3 move = i < 3 ? detector_axes_[i] : detector_axes_[i - 3].cross(lever);
    put(kTranslation + i, {by_x.dot(move), by_y.dot(move), 0}, -w);
  }

  const Mat3 to_lab = spin * experiment.goniometer.datum;
  const Vec3 in_mount = to_lab.transposed() * r;
  std::array<Change, 12> crystal{};
  for (int i = 0; i < first_translation(); ++i) {
    const Vec3 dr = i < 3 ? kUnitVectors[i].cross(in_mount) : strains_[i - 3] * in_mount;
    crystal[i] = effect(to_lab * dr, {});
  }
  for (int i = 0; i < 3; ++i) crystal[first_translation() + i] = {w * by_x[i], w * by_y[i], 0};
  for_each_knot(experiment.scan.z_at(predicted.angle), [&](int first, double weight) {
    for (int i = 0; i < per_knot(); ++i) put(first + i, crystal[i], weight);
  });
  if (const int module = modules_ > 0 ? panel.module_at(spot.centroid) : -1; module >= 0) {
    const int first = first_module() + 2 * (experiment.detector.first_module(spot.panel) + module);
    put(first, {1, 0, 0});
    put(first + 1, {0, 1, 0});
  }
}

Mat3 GeometryParameters::crystal_shift(std::span<const double> shifts, double z) const {
  Vec3 angles;
  Mat3 strain = Mat3::identity();
  for_each_knot(z, [&](int first, double weight) {
    const auto knot = shifts.subspan(first);
    angles += combined(kUnitVectors, knot) * weight;
    for (size_t i = 0; i < strains_.size(); ++i) {
      strain = strain + strains_[i] * (knot[3 + i] * weight);
    }
  });
  return rotation(angles) * strain;
}

void GeometryParameters::apply(std::span<const double> shifts, Experiment& experiment) const {
  Vec3& beam = experiment.beam.direction;
  beam = rotation(combined(beam_tilts_, shifts.subspan(kBeam))) * beam;
  Vec3& axis = experiment.goniometer.axis;
  axis = rotation(combined(axis_tilts_, shifts.subspan(kAxis))) * axis;
  experiment.detector.move(rotation(combined(detector_axes_, shifts.subspan(kRotation))), pivot_,
                           combined(detector_axes_, shifts.subspan(kTranslation)));
  int next = first_module();
  for (Panel& panel : experiment.detector.panels) {
    for (Module& module : std::span(panel.modules).first(modules_ > 0 ? panel.modules.size() : 0)) {
      module.shift = {module.shift.x + shifts[next], module.shift.y + shifts[next + 1]};
      next += 2;
    }
  }
  if (moves_crystal_) experiment.crystal_positions.resize(experiment.scan.frames.count() + 1);
  for (size_t i = 0; moves_crystal_ && i < experiment.crystal_positions.size(); ++i) {
    for_each_knot(
        experiment.scan.z_begin() + static_cast<double>(i), [&](int first, double weight) {
          experiment.crystal_positions[i] +=
              combined(kUnitVectors, shifts.subspan(first + first_translation())) * weight;
        });
  }
  for (int k = 0; k < std::ssize(slips_); ++k) {
    experiment.slips[k].rotation +=
        combined(kUnitVectors, shifts.subspan(kCrystal + (spline_.size() + k) * per_knot()));
  }

  Crystal& crystal = experiment.indexed_crystal();
  crystal.basis = crystal_shift(shifts, 0) * crystal.basis;
  if (crystal.scan_points.empty()) return;
  ReciprocalBasis sum;
  for (size_t i = 0; i < crystal.scan_points.size(); ++i) {
    ReciprocalBasis& point = crystal.scan_points[i];
    point = crystal_shift(shifts, experiment.scan.z_begin() + static_cast<double>(i)) * point;
    sum = sum + point;
  }
  crystal.basis = sum * (1 / static_cast<double>(crystal.scan_points.size()));
}

}  // namespace harker
