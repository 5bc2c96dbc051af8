#include <gtest/gtest.h>

#include "harker/device/accelerator.h"
#include "harker/predict/device_predict.h"
#include "support/devices.h"
#include "support/models.h"

namespace harker::test {
namespace {

// Sums, products, quotients and roots round alike everywhere. Only atan2, exp, sin and cos differ,
// by at most 6 units of the last place in OpenCL: 1e-14 radians in an angle of up to two turns.
// That is 1e-12 of a half-degree frame and 1e-11 pixels, and a float can round the other way.
constexpr double kPlaceTolerance = 1e-10;
constexpr double kFloatTolerance = 1.2e-7;

bool agree(const Prediction& a, const Prediction& b) {
  const auto near = [](double x, double y) { return std::abs(x - y) <= kPlaceTolerance; };
  const auto close = [&](float Prediction::* field) {
    return std::abs(a.*field - b.*field) <= kFloatTolerance * std::abs(b.*field);
  };
  return a.hkl == b.hkl && a.entering == b.entering && a.impact.panel == b.impact.panel &&
         a.frames.first == b.frames.first && a.frames.last == b.frames.last && near(a.z, b.z) &&
         near(a.impact.pixels.x, b.impact.pixels.x) && near(a.impact.pixels.y, b.impact.pixels.y) &&
         near(a.impact.millimetres.x, b.impact.millimetres.x) && near((a.s1 - b.s1).length(), 0) &&
         close(&Prediction::zeta) && close(&Prediction::d) && close(&Prediction::sigma_z) &&
         close(&Prediction::lp) && close(&Prediction::efficiency) &&
         close(&Prediction::transmission);
}

// For an exact comparison, which the bytes cannot give: the padding between fields has no value.
auto fields_of(const Prediction& p) {
  return std::tie(p.hkl, p.entering, p.impact.panel, p.impact.pixels.x, p.impact.pixels.y,
                  p.impact.millimetres.x, p.impact.millimetres.y, p.z, p.s1.x, p.s1.y, p.s1.z,
                  p.zeta, p.d, p.sigma_z, p.frames.first, p.frames.last, p.lp, p.efficiency,
                  p.transmission);
}

std::vector<Experiment> varied_experiments() {
  Experiment centred = make_experiment({{50, 50, 90, 90, 90, 120}, "R3", 2.5, 1, 20, 1});
  centred.beam.bandwidth = 0.002;
  centred.goniometer = {Vec3{0.9, 0.4, 0.15}.unit(), Random(3).orientation()};
  Panel nearer = centred.detector.panels[0];
  nearer.origin = nearer.origin * 0.8;
  nearer.width = 300;
  nearer.set_sensor("Si", 0.45, 1);
  centred.detector.panels.push_back(nearer);

  Experiment drifting = make_experiment({{31, 44, 27, 90, 95, 90}, "C2", 2, 1, 30, 1});
  Crystal& crystal = drifting.indexed_crystal();
  for (int i = 0; i <= 30; ++i) {
    crystal.scan_points.push_back(rotation(Vec3{1, 2, 3}.unit(), radians(0.01 * i)) *
                                  crystal.basis);
  }
  Experiment electrons = make_experiment({{7, 11, 12, 83, 108, 95}, "P1", 0.9, 0.025, 60, 1});
  electrons.infer_probe();
  return {centred, drifting, electrons,
          make_experiment({{9, 10, 12, 90, 90, 90}, "P1", 2, 1, 400, 2}),
          make_experiment({.frames = 1, .width = 0.1})};
}

void expect_cpu_reflections(const Device& device) {
  Accelerator accelerator(device);
  for (const Experiment& experiment : varied_experiments()) {
    PredictOptions options{RockingCurve(radians(0.1), 1e-4), 3, 0.05, {}, 20};
    const auto expected = predict_reflections(experiment, options);
    options.accelerator = &accelerator;
    const auto found = predict_reflections(experiment, options);
    ASSERT_GT(expected.size(), 50);
    ASSERT_TRUE(std::ranges::equal(found, expected, agree));
    const auto again = predict_reflections(experiment, options);
    EXPECT_TRUE(std::ranges::equal(found, again, {}, fields_of, fields_of));
  }
  EXPECT_GE(launches(device, "predict_columns"), 10);
  EXPECT_EQ(launches(device, "gather_words"), 10);
  EXPECT_EQ(accelerator.places().at("predict"), name_of(device.info().backend));
}

TEST(DevicePrediction, GivesTheCpusReflectionsInTheirOrderAndRepeatsExactly) {
  for_each_device(expect_cpu_reflections);
}

TEST(DevicePrediction, NeedsNoDoubles) { for_each_device_without_doubles(expect_cpu_reflections); }

TEST(DevicePrediction, AnOverflowLosesNone) {
  for_each_device([](const Device& device) {
    const Experiment experiment = make_experiment({.frames = 5});
    PredictionProblem problem(experiment, {});
    problem.expected_count = 7;
    EXPECT_TRUE(std::ranges::equal(predict_on_device(device, problem),
                                   predict_reflections(experiment, {}), agree));
    EXPECT_EQ(launches(device, "predict_columns"), 2);
  });
}

TEST(DevicePrediction, SortsAndCapsPartialsAsTheCpuDoes) {
  const auto same = [](const Partial& a, const Partial& b) {
    return a.reflection == b.reflection && a.frame == b.frame && a.partiality == b.partiality &&
           a.z == b.z &&
           std::hypot(a.position.x - b.position.x, a.position.y - b.position.y) < kPlaceTolerance;
  };
  for_each_device([&](const Device& device) {
    Accelerator accelerator(device);
    const Experiment experiment = varied_experiments().front();
    // Sharp curves give ties, at a partiality of 1.
    for (const double mosaicity : {0.001, 0.3}) {
      const RockingCurve curve(radians(mosaicity));
      const auto predictions = predict_reflections(experiment, {curve});
      for (const auto cap : {std::optional<size_t>(), std::optional<size_t>(25)}) {
        const auto expected = partials_by_frame(experiment, curve, predictions, cap);
        const auto found = partials_by_frame(experiment, curve, predictions, cap, &accelerator);
        EXPECT_TRUE(std::ranges::equal(found, expected, [&](const auto& a, const auto& b) {
          return std::ranges::equal(a, b, same);
        }));
      }
    }
    EXPECT_EQ(launches(device, "cut_partials"), 4);
    EXPECT_EQ(launches(device, "key_within_cap"), 2);
  });
}

}  // namespace
}  // namespace harker::test
