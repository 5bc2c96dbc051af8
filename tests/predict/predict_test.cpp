#include "harker/predict/predict.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "harker/core/statistics.h"
#include "harker/experiment/attenuation.h"
#include "harker/predict/column_walk.h"
#include "support/models.h"

namespace harker::test {
namespace {

// How far outside the Ewald sphere the point is, by plain matrix products.
double excitation(const Experiment& e, const Miller& hkl, double z) {
  const Vec3 r =
      e.goniometer.at(e.scan.angle_at(z)) * e.indexed_crystal().basis_at(e.scan, z) * hkl.real();
  return (e.beam.s0() + r).length() - 1 / e.beam.wavelength;
}

struct TracedCrossing {
  Miller hkl;
  double z = 0;
  bool entering = false;
};

// Steps every index in a box along the scan, and bisects each change of sign.
std::vector<TracedCrossing> by_brute_force(const Experiment& e, const PredictOptions& options,
                                           int reach, int margin) {
  std::vector<TracedCrossing> found;
  const int side = 2 * reach + 1;
  for (int n = 0; n < side * side * side; ++n) {
    const Miller hkl{n / (side * side) - reach, n / side % side - reach, n % side - reach};
    const Crystal& crystal = e.indexed_crystal();
    if (hkl.is_origin() || crystal.group.is_absent_by_centring(hkl) ||
        (crystal.basis * hkl.real()).length() > 0.55) {
      continue;
    }
    for (int step = -margin; step < e.scan.frames.count() + margin; ++step) {
      double low = step, high = step + 1;
      const bool entering = excitation(e, hkl, low) > 0;
      if (entering == (excitation(e, hkl, high) > 0)) continue;
      for (int i = 0; i < 40; ++i) {
        ((excitation(e, hkl, (low + high) / 2) > 0) == entering ? low : high) = (low + high) / 2;
      }
      const Vec3 r =
          e.goniometer.at(e.scan.angle_at(low)) * crystal.basis_at(e.scan, low) * hkl.real();
      const double zeta = std::abs(e.goniometer.axis.dot(r.cross(e.beam.s0()).unit()));
      const double tan_theta = std::tan(std::asin(r.length() * e.beam.wavelength / 2));
      const double half = options.cutoff *
                          std::hypot(options.curve.mosaicity(), e.beam.bandwidth * tan_theta) /
                          zeta / e.scan.width;
      if (zeta >= options.min_zeta && 1 / r.length() >= options.d_min.value_or(0) &&
          low + half > 0 && low - half < e.scan.z_end() && e.detector.impact(e.beam.s0() + r)) {
        found.push_back({hkl, low, entering});
      }
    }
  }
  return found;
}

void expect_brute_force(const Experiment& experiment, const PredictOptions& options, int margin,
                        double tolerance) {
  const auto expected = by_brute_force(experiment, options, 16, margin);
  const auto predicted = predict_reflections(experiment, options);
  ASSERT_GT(expected.size(), 8);
  ASSERT_EQ(predicted.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(predicted[i].hkl, expected[i].hkl);
    EXPECT_NEAR(predicted[i].z, expected[i].z, tolerance);
    EXPECT_EQ(predicted[i].entering, expected[i].entering);
  }
}

TEST(Predict, MatchesBruteForceForEveryCentring) {
  uint64_t seed = 0;
  for (const char* name : {"P1", "C2", "A222", "B222", "I222", "F222", "R3"}) {
    SCOPED_TRACE(name);
    Experiment experiment =
        make_experiment({cell_for(group(name), 8000), name, 2, 1, 8, 1, ++seed});
    experiment.beam.bandwidth = 0.002;
    experiment.goniometer = {Vec3{0.9, 0.4, 0.15}.unit(), Random(seed).orientation()};
    expect_brute_force(experiment, {RockingCurve(radians(0.1)), 3, 0.08, 2.1}, 6, 1e-6);
  }
}

TEST(Predict, MatchesBruteForceOnOneFrameOverSeveralTurnsAndForElectrons) {
  const Cell cell{21, 24, 27, 80, 95, 100};
  expect_brute_force(make_experiment({cell, "P1", 2, 1, 1, 1}),
                     {RockingCurve(radians(0.2)), 3, 0.1, 2}, 8, 1e-6);
  expect_brute_force(make_experiment({{6.1, 7, 8.2, 90, 90, 90}, "P1", 2, 1, 400, 2}),
                     {RockingCurve(0), 3, 0.1, 2}, 1, 1e-6);
  expect_brute_force(make_experiment({cell, "P1", 2, 0.025, 10, 1}),
                     {RockingCurve(radians(0.1)), 3, 0.1, 2}, 5, 1e-6);
}

TEST(Predict, FollowsACrystalThatTurnsAlongTheScan) {
  Experiment experiment = make_experiment({{21, 24, 27, 80, 95, 100}, "P1", 2, 1, 30, 1});
  Crystal& crystal = experiment.indexed_crystal();
  for (int i = 0; i <= 30; ++i) {
    crystal.scan_points.push_back(rotation(Vec3{1, 2, 3}.unit(), radians(0.01 * (i - 15))) *
                                  crystal.basis);
  }
  expect_brute_force(experiment, {RockingCurve(radians(0.05)), 3, 0.2, 2}, 2, 5e-3);
}

TEST(Predict, WalksOnlyAThinShellForOneFrame) {
  const ColumnWalk walk{{1.0 / 80, 0, 0},      {0, 1.0 / 90, 0}, {0, 0, 1.0 / 100}, {0, 0, -1}, 0.5,
                        2 * 0.5 * radians(0.5)};
  int walked = 0;
  for (int h = -40; h <= 40; ++h) {
    for (int k = -45; k <= 45; ++k) walked += count_of(walk_column(walk, h, k));
  }
  EXPECT_GT(walked, 0);
  EXPECT_LT(walked, 0.02 * 4.19 * 40 * 45 * 50);
}

TEST(Predict, KeepsSharpReflectionsOnWideFrames) {
  const Experiment experiment = make_experiment({.frames = 3, .width = 3});
  const RockingCurve curve(radians(1e-4));
  const auto predictions = predict_reflections(experiment, {curve});
  double total = 0;
  for (const auto& frame : partials_by_frame(experiment, curve, predictions)) {
    for (const Partial& partial : frame) total += partial.partiality;
  }
  EXPECT_GT(predictions.size(), 1000);
  EXPECT_NEAR(total / static_cast<double>(predictions.size()), 1, 1e-3);
}

TEST(Predict, PartialsMatchMosaicBlocksTracedOneByOne) {
  const Experiment e = make_experiment({.frames = 60, .width = 0.5});
  const RockingCurve curve(radians(0.15));
  const auto predictions = predict_reflections(e, {curve, 4});
  const Prediction p = *std::ranges::find_if(predictions, [](const Prediction& q) {
    return std::abs(std::abs(q.zeta) - 0.3) < 0.03 && q.d < 3.5 && std::abs(q.z - 30) < 10;
  });
  constexpr int kBlocks = 20000;
  std::map<int, std::pair<double, Vec3>> frames;
  Random random(4);
  for (int i = 0; i < kBlocks; ++i) {
    Experiment block = e;
    block.indexed_crystal().basis =
        rotation(random.normal_vector() * curve.mosaicity()) * e.indexed_crystal().basis;
    double z = p.z;
    for (int pass = 0; pass < 4; ++pass) {
      z -= 1e-3 * excitation(block, p.hkl, z) /
           (excitation(block, p.hkl, z + 1e-3) - excitation(block, p.hkl, z));
    }
    const Vec3 s1 = e.beam.s0() + e.goniometer.at(e.scan.angle_at(z)) *
                                      block.indexed_crystal().basis * p.hkl.real();
    const Pixels at = e.detector.impact(s1).value_or(Impact()).pixels;
    auto& [count, sum] = frames[static_cast<int>(z) + 1];
    ++count;
    sum += {at.x, at.y, z};
  }
  double furthest = 0;
  for (const auto& [frame, traced] : frames) {
    if (traced.first < 800) continue;
    const Partial partial = PartialPredictor(e, curve).on_frame(p, frame);
    EXPECT_NEAR(partial.partiality, traced.first / kBlocks, 0.012);
    EXPECT_LT(
        (traced.second / traced.first - Vec3{partial.position.x, partial.position.y, partial.z})
            .length(),
        0.1);
    furthest = std::max(furthest, std::hypot(partial.position.x - p.impact.pixels.x,
                                             partial.position.y - p.impact.pixels.y));
  }
  EXPECT_GT(furthest, 1);  // the partials do move along their ring
}

TEST(Predict, ACapKeepsTheBestRecordedInOrder) {
  const Experiment experiment = make_experiment({.frames = 3});
  const RockingCurve curve(radians(0.2));
  const auto predictions = predict_reflections(experiment, {curve});
  const auto all = partials_by_frame(experiment, curve, predictions)[1];
  const auto capped = partials_by_frame(experiment, curve, predictions, 20)[1];
  ASSERT_EQ(capped.size(), 20);
  const double smallest = std::ranges::min(capped, {}, &Partial::partiality).partiality;
  EXPECT_EQ(std::ranges::count_if(all, [&](const Partial& p) { return p.partiality >= smallest; }),
            20);
  EXPECT_TRUE(std::ranges::is_sorted(
      capped, {}, [&](const Partial& p) { return predictions[p.reflection].hkl; }));
}

TEST(RockingCurve, IsAGaussianByDefault) {
  const auto slice = RockingCurve(1).slice(-0.3, 1.7);
  const double fraction = normal_cdf(1.7) - normal_cdf(-0.3);
  EXPECT_NEAR(slice.partiality, fraction, 1e-5);
  EXPECT_NEAR(slice.centroid, (std::exp(-0.045) - std::exp(-1.445)) / std::sqrt(2 * kPi) / fraction,
              1e-4);
  EXPECT_NEAR(RockingCurve(1).half_range(0.0027), 3, 0.01);
}

// A cube of 10 A whose (0 10 0) or (10 0 0) scatters at 60 degrees, in the plane across the axis.
Prediction at_sixty_degrees(const Vec3& axis, const Beam& beam, const char* sensor) {
  Experiment e = make_experiment({{10, 10, 10, 90, 90, 90}, "P1", 0.9, 1, 1, 40});
  e.scan.start = 0;
  e.beam = beam;
  e.goniometer.axis = axis;
  e.indexed_crystal().basis = Cell{10, 10, 10, 90, 90, 90}.reciprocal_basis();
  e.detector.panels[0].origin = {-50, 50, -20};
  e.detector.panels[0].set_sensor(sensor, 0.45, 1);
  const auto all = predict_reflections(e, {RockingCurve(radians(0.1))});
  return *std::ranges::find(all, axis.x != 0 ? Miller{0, 10, 0} : Miller{-10, 0, 0},
                            &Prediction::hkl);
}

TEST(Corrections, MatchValuesWorkedOutByHand) {
  const Beam air{.bandwidth = 0.003, .polarization_fraction = 0.9};
  const Prediction vertical = at_sixty_degrees({1, 0, 0}, air, "Si");
  EXPECT_NEAR(vertical.z * 40, 30, 1e-9);
  // 1/L = sin 60; P = 0.9 + 0.1 cos^2 60 up the vertical, and 0.1 + 0.9 cos^2 60 across.
  EXPECT_NEAR(vertical.lp, 0.866025 / 0.925, 1e-5);
  EXPECT_NEAR(at_sixty_degrees({0, 1, 0}, air, "Si").lp, 0.866025 / 0.325, 1e-5);
  // 0.1 degrees, and 0.003 tan 30 = 0.09924 degrees.
  EXPECT_NEAR(vertical.sigma_z * 40, std::hypot(0.1, 0.09924), 1e-5);
  // At 12.398 keV NIST's tables give 18.06 cm2/g for silicon, 77.6 for CdTe, 2.776 for air and
  // 0.2265 for helium. The paths are 0.9 mm of sensor and 40 mm of gas.
  EXPECT_NEAR(vertical.efficiency, 1 - std::exp(-18.06 * 2.33 * 0.09), 2e-4);
  EXPECT_NEAR(sensor_attenuation("CdTe", 1), 77.6 * 6.2 / 10, 0.1);
  EXPECT_NEAR(at_sixty_degrees({1, 0, 0}, air, "cadmium telluride").efficiency, 1, 1e-6);
  EXPECT_NEAR(vertical.transmission, std::exp(-2.776 * 1.205e-3 * 4), 2e-5);
  EXPECT_NEAR(at_sixty_degrees({1, 0, 0}, {.medium = Medium::helium}, "Si").transmission,
              1 - 0.2265 * 1.663e-4 * 4, 1e-6);
  EXPECT_EQ(at_sixty_degrees({1, 0, 0}, {.medium = Medium::vacuum}, "Si").transmission, 1);
}

}  // namespace
}  // namespace harker::test
