#include <gtest/gtest.h>

#include "harker/experiment/attenuation.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(Corrections, CadmiumHasAnEdge) {
  EXPECT_NEAR(
      sensor_attenuation("CdTe", 12.39842 / 26.72) / sensor_attenuation("CdTe", 12.39842 / 26.70),
      3, 0.02);
}

TEST(Detector, ParallaxIsTheFirstMomentOfTheDepthAndCanBeUndone) {
  const Panel panel = make_experiment({.d_min = 1.2}).detector.panels[0];
  const Millimetres entry{90, 20};
  const Vec3 ray = panel.position(entry).unit();
  const double step = panel.thickness / -ray.z / 2000;
  double moment = 0;
  for (int i = 0; i < 2000; ++i) {
    moment += (i + 0.5) * step * panel.mu * std::exp(-panel.mu * (i + 0.5) * step) * step;
  }
  const Pixels at = panel.to_pixels(entry);
  EXPECT_NEAR(at.x, (entry.x + moment * ray.x) / 0.1, 1e-4);
  EXPECT_NEAR(panel.to_millimetres(at).y, entry.y, 1e-5);
}

TEST(Crystal, VariesLinearlyBetweenScanPointsAndNotBeyondThem) {
  const Scan scan{{11, 12}};
  const auto scaled = [](double f) { return ReciprocalBasis::identity() * f; };
  const Crystal crystal{scaled(9), {}, {scaled(1), scaled(2), scaled(6)}};
  for (const auto& [z, f] : {std::pair{3.0, 1.0}, {10.25, 1.25}, {11.5, 4}, {12, 6}, {40, 6}}) {
    EXPECT_DOUBLE_EQ(crystal.basis_at(scan, z).rows[0].x, f);
  }
}

TEST(Detector, ARayStopsAtTheNearestPanel) {
  Detector detector = make_experiment().detector;
  detector.panels.push_back(detector.panels[0]);
  detector.panels[1].origin = {0, 10, -50};
  EXPECT_EQ(detector.impact({0.1, 0.1, -1}).value_or(Impact{9}).panel, 1);
  EXPECT_EQ(detector.impact({-0.1, 0.1, -1}).value_or(Impact{9}).panel, 0);
  EXPECT_FALSE(detector.impact({0, 0, 1}));
}

}  // namespace
}  // namespace harker::test
