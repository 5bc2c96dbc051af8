// Crystals that move, and modules that are out of place.
#include <gtest/gtest.h>

#include "harker/index/refine_sweep.h"
#include "harker/predict/spot_response.h"
#include "harker/refine/residual.h"
#include "support/models.h"

namespace harker::test {
namespace {

Experiment with_four_modules(Experiment experiment) {
  for (int n = 0; n < 4; ++n) {
    const int x = n % 2 * 500, y = n / 2 * 500;
    experiment.detector.panels[0].modules.push_back({{x, y, x + 500, y + 500}});
  }
  return experiment;
}

Experiment refined_from(const Experiment& start, const Experiment& truth) {
  Sweep sweep{start, make_spots(truth, 0.1, 0.3)};
  refine_sweep(sweep, {});
  return sweep.experiment;
}

TEST(Movement, AStillCrystalGainsNoParameters) {
  const Experiment truth = with_four_modules(make_experiment());
  const Experiment found = refined_from(truth, truth);
  EXPECT_FALSE(found.displaces_spots());
  EXPECT_TRUE(found.slips.empty());
}

TEST(Movement, FindsTheFrameAndTheAngleOfASlip) {
  const Experiment start = make_experiment();
  for (const double angle : {0.12, 0.8}) {
    Experiment truth = start;
    Crystal& crystal = truth.indexed_crystal();
    const Vec3 turn = Vec3{1, 2, -2} * (radians(angle) / 3);
    for (int i = 0; i <= 120; ++i) {
      crystal.scan_points.push_back(rotation(i < 83 ? Vec3() : turn) * crystal.basis);
    }
    const Experiment found = refined_from(start, truth);
    ASSERT_EQ(found.slips.size(), 1) << angle;
    EXPECT_NEAR(found.slips[0].frame, 83, 1);
    EXPECT_LT(degrees((found.slips[0].rotation - turn).length()), 0.03);
  }
}

TEST(Movement, FollowsACrystalThatCirclesTheAxisAndAShiftedModule) {
  const Experiment start = with_four_modules(make_experiment({.frames = 240}));
  Experiment truth = start;
  for (int i = 0; i <= 240; ++i) {
    truth.crystal_positions.push_back(truth.goniometer.at(truth.scan.angle_at(i)) *
                                      Vec3{0, 0.2, 0});
  }
  truth.detector.panels[0].modules[3].shift = {0.6, -0.4};
  const Experiment found = refined_from(start, truth);
  ASSERT_EQ(found.crystal_positions.size(), 241);
  const auto travel = [](const Experiment& e) {
    return e.crystal_positions[220].y - e.crystal_positions[20].y;
  };
  EXPECT_NEAR(travel(found), travel(truth), 0.01);
  const std::vector<Module>& modules = found.detector.panels[0].modules;
  // This combination of the shifts is one that no move of the whole detector can imitate.
  const auto twist = [&](double Pixels::* part) {
    return modules[3].shift.*part - modules[2].shift.*part - modules[1].shift.*part +
           modules[0].shift.*part;
  };
  EXPECT_NEAR(twist(&Pixels::x), 0.6, 0.08);
  EXPECT_NEAR(twist(&Pixels::y), -0.4, 0.08);
  EXPECT_LT(degrees(found.beam.direction.angle_to(start.beam.direction)), 0.02);
}

TEST(Movement, ASpotsResponseMatchesFiniteDifferences) {
  Experiment experiment = make_experiment();
  experiment.goniometer = {Vec3{1, 0.3, 0.1}.unit(), Random(3).orientation()};
  const SpotResponses responses(experiment);
  const Vec3 step = Vec3{0.3, -0.5, 0.8} * 1e-7;
  Experiment turned = experiment;
  turned.crystal = experiment.indexed_crystal().rotated(step);
  for (const Spot& spot : make_spots(experiment, 0, 0.003)) {
    const SpotPrediction before = predict_spot(experiment, spot).value_or(SpotPrediction());
    const SpotPrediction after = predict_spot(turned, spot).value_or(SpotPrediction());
    const SpotResponse response = responses.of(0, experiment.beam.s0() + before.r, spot.z);
    int k = 0;
    for (const Vec3& gradient : {response.x, response.y, response.z}) {
      EXPECT_NEAR(gradient.dot(step), before.residual[k] - after.residual[k],
                  1e-10 * gradient.length() + 1e-11);
      ++k;
    }
  }
}

}  // namespace
}  // namespace harker::test
