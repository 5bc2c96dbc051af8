#include "harker/refine/refine.h"

#include <gtest/gtest.h>

#include "harker/core/error.h"
#include "harker/core/statistics.h"
#include "harker/refine/constraints.h"
#include "harker/refine/parameters.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

// The upper and lower halves of the detector, folded towards the crystal.
Experiment with_two_panels(Experiment experiment) {
  std::vector<Panel>& panels = experiment.detector.panels;
  panels[0].height = 480;
  panels.push_back(panels[0]);
  panels[1].origin = panels[0].position({0, 50});
  panels[1].slow = rotation({1, 0, 0}, radians(-20)) * panels[1].slow;
  panels[1].frame_y = 480;
  return experiment;
}

void drift(Experiment& experiment, double angle, double swelling) {
  Crystal& crystal = experiment.indexed_crystal();
  for (int i = 0; i <= experiment.scan.frames.count(); ++i) {
    const double t = 1.0 * i / experiment.scan.frames.count() - 0.5;
    crystal.scan_points.push_back(rotation(Vec3{std::sin(3 * t), t, 0.5 * t} * radians(angle)) *
                                  crystal.basis * (1 - swelling * t));
  }
}

TEST(Refine, DerivativesMatchFiniteDifferences) {
  Experiment experiment = with_two_panels(make_experiment());
  experiment.goniometer = {Vec3{1, 0.3, 0.1}.unit(), Random(3).orientation()};
  // Parallax moves the observed position a little with the detector, which the derivatives ignore.
  for (Panel& panel : experiment.detector.panels) panel.parallax = false;
  drift(experiment, 0, 0);
  experiment.slips = {{50}};
  experiment.detector.panels[0].modules = {{{0, 0, 400, 480}}, {{400, 0, 1000, 480}}};
  experiment.detector.panels[1].modules = {{{0, 0, 1000, 480}}};
  const GeometryParameters parameters(experiment, 3, GeometryParameters::Free::distance,
                                      {.crystal_position = true, .modules = true});
  const std::vector<Spot> spots = make_spots(experiment, 0.2);
  for (const size_t n : spread_indices(spots.size(), 12)) {
    const Spot& spot = spots[n];
    std::array<std::vector<Term>, 3> rows;
    parameters.derivatives(experiment, spot,
                           predict_spot(experiment, spot).value_or(SpotPrediction()), rows);
    for (int p = 0; p < parameters.size(); ++p) {
      std::vector<double> unit(parameters.size());
      const auto residual_after = [&](double move) {
        Experiment moved = experiment;
        unit[p] = move;
        parameters.apply(unit, moved);
        return predict_spot(moved, spot).value_or(SpotPrediction()).residual;
      };
      const auto ahead = residual_after(1e-6), behind = residual_after(-1e-6);
      unit[p] = 1;
      for (int k = 0; k < 3; ++k) {
        const double numeric = (behind[k] - ahead[k]) / 2e-6;
        // The crystal is linear between frames, where the spline is not quite.
        EXPECT_NEAR(dot(rows[k], unit), numeric, 1e-4 * std::abs(numeric) + (p < 10 ? 1e-4 : 0.2))
            << "parameter " << p;
      }
    }
  }
}

TEST(Refine, RecoversAPlantedGeometryDespiteOutliers) {
  const Experiment truth =
      with_two_panels(make_experiment({.cell = {41, 53, 67, 90, 102, 90}, .group = "P2"}));
  std::vector<Spot> spots = make_spots(truth, 0.1, 0.3);
  for (size_t i = 0; i < spots.size(); i += 10) spots[i].centroid.x += 3;
  Experiment start = truth;
  start.detector.move(rotation({0.002, -0.003, 0}), start.detector.centre(), {0.15, -0.1, 0.8});
  start.goniometer.axis = Vec3{1, 0.004, -0.002}.unit();
  start.indexed_crystal().basis =
      rotation({0.002, 0.001, -0.002}) * start.indexed_crystal().basis * 1.003;

  const RefineResult result = refine(start, spots, {.scan_varying = false});
  const Experiment& found = result.experiment;
  EXPECT_TRUE(result.converged);
  for (const double rmsd : result.rmsd) EXPECT_NEAR(rmsd, 0.1, 0.012);
  EXPECT_LT(found.indexed_crystal().cell().distance_to(truth.indexed_crystal().cell()), 2e-4);
  EXPECT_NEAR(found.indexed_crystal().cell().alpha, 90, 1e-9);
  EXPECT_NEAR(found.detector.panels[1].distance(), truth.detector.panels[1].distance(), 0.03);
  EXPECT_NEAR(found.goniometer.axis.angle_to(found.beam.direction), kPi / 2, 2e-4);
  EXPECT_TRUE(std::ranges::none_of(result.used, [](size_t i) { return i % 10 == 0; }));
  EXPECT_LT(result.outliers.size(), spots.size() * 12 / 100);
}

TEST(Refine, FollowsACrystalThatSlipsAndSwells) {
  Experiment truth = make_experiment({.frames = 200});
  const Experiment start = truth;
  drift(truth, 0.2, 0.003);
  const std::vector<Spot> spots = make_spots(truth, 0.1, 0.3);
  EXPECT_GT(refine(start, spots, {.scan_varying = false}).rmsd[0], 0.2);
  const RefineResult result = refine(start, spots);
  for (const double rmsd : result.rmsd) EXPECT_LT(rmsd, 0.11);
  const auto& points = result.experiment.indexed_crystal().scan_points;
  EXPECT_NEAR(std::cbrt(Cell::of(points.back()).volume() / Cell::of(points.front()).volume()),
              1.003, 3e-4);
}

TEST(Refine, HoldsTheDistanceForElectrons) {
  const Experiment truth =
      make_experiment({.cell = {9, 11, 14, 90, 90, 90}, .d_min = 0.8, .wavelength = 0.025});
  Experiment start = truth;
  start.indexed_crystal().basis = start.indexed_crystal().basis * 1.004;
  const Experiment found = refine(start, make_spots(truth, 0.5)).experiment;
  EXPECT_NEAR(found.detector.panels[0].distance(), truth.detector.panels[0].distance(), 0.05);
  EXPECT_LT(found.indexed_crystal().cell().distance_to(truth.indexed_crystal().cell()), 2e-3);
}

TEST(Refine, EachLatticeHasItsNumberOfStrains) {
  for (const auto& [name, count] :
       {std::pair{"P1", 6}, {"C2", 4}, {"I222", 3}, {"P4", 2}, {"R3", 2}, {"P23", 1}}) {
    const Crystal crystal = make_experiment({cell_for(group(name), 1e5), name}).indexed_crystal();
    EXPECT_EQ(allowed_strains(crystal.basis, crystal.group.laue_group()).size(), count) << name;
  }
}

TEST(Refine, SaysWhenThereAreTooFewSpots) {
  const Experiment experiment = make_experiment();
  EXPECT_FAULT(refine(experiment, make_spots(experiment, 0.1, 1e-4)), NoResult, "indexed spots");
}

}  // namespace
}  // namespace harker::test
