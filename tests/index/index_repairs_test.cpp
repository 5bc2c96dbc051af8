// Indexing with a rough header, ice and several crystals.
#include <gtest/gtest.h>

#include "harker/experiment/ice.h"
#include "harker/index/blank_frames.h"
#include "harker/index/index.h"
#include "harker/index/lattice_fit.h"
#include "harker/predict/predict.h"
#include "support/models.h"

namespace harker::test {
namespace {

// The stronger reflections, as a spot finder would have them.
std::vector<Spot> strong_spots(const Experiment& truth, double least = 0.7, double strength = 1) {
  std::vector<Spot> spots = make_spots(truth, 0.25);
  for (Spot& spot : spots) {
    spot.intensity = 100 * strength * wilson_intensity(SpaceGroup(), std::exchange(spot.hkl, {}));
  }
  std::erase_if(spots, [&](const Spot& spot) { return spot.intensity < 100 * least; });
  return spots;
}

IndexResult index_with(const Experiment& truth, std::vector<Spot> spots, double turn_degrees = 0,
                       const Pixels& shift = {}, const IndexOptions& options = {}) {
  Sweep sweep{truth, std::move(spots)};
  sweep.experiment.crystal.reset();
  sweep.experiment.goniometer.axis =
      rotation({0, 0, 1}, radians(turn_degrees)) * truth.goniometer.axis;
  sweep.experiment.shift_beam_centre(shift);
  return index_sweep(std::move(sweep), options);
}

void expect_truth(const IndexResult& result, const Experiment& truth, double axis_degrees = 0.5) {
  const Experiment& found = result.sweep.experiment;
  const Pixels centre = found.beam_centre().value_or(Pixels());
  EXPECT_LT(std::hypot(centre.x - 505.3, centre.y - 488.1), 0.5);
  EXPECT_LT(degrees(found.goniometer.axis.angle_to(truth.goniometer.axis)), axis_degrees);
  EXPECT_FALSE(matching_bases(found.indexed_crystal().cell(), truth.indexed_crystal().cell(),
                              truth.indexed_crystal().group, 0.015)
                   .empty());
}

const Geometry kProtein{{58, 58, 120, 90, 90, 90}, "P422", 3, 1, 120, 0.5};
const Geometry kElectrons{{37, 61, 64, 73, 89, 74}, "P1", 3.5, 0.025, 70, 0.9};

TEST(IndexRepairs, FindsAnAxisThatIsReversedOrMisdirectedAndACentre30PixelsOff) {
  for (const auto& [geometry, turn, shift] : std::vector<std::tuple<Geometry, double, Pixels>>{
           {kProtein, 180, {}},

           {kProtein, 90, {30, 0}},
           {kElectrons, 180, {-21, -21}},
           {{{7.3, 10.7, 11.1, 83, 108, 95}, "P1", 0.8, 0.7, 180, 1}, 180, {-21, -21}}}) {
    SCOPED_TRACE(turn + shift.x);
    const Experiment truth = make_experiment(geometry);
    expect_truth(index_with(truth, strong_spots(truth), turn, shift), truth);
  }
}

TEST(IndexRepairs, ANarrowWedgeShowsAReversedAxisAndACentreThatIsOff) {
  const Experiment truth = make_experiment({{58, 58, 120, 90, 90, 90}, "P422", 2, 1, 15, 0.2});
  expect_truth(index_with(truth, strong_spots(truth), 180), truth, 3);
  expect_truth(index_with(truth, strong_spots(truth), 0, {20, -13}), truth, 3);
}

// With an edge along the axis, a whole row's shift puts every spot on the lattice again.
TEST(IndexRepairs, ACentreOneRowOffIsToldByResidualsOrByFriedelMates) {
  for (const double wavelength : {1.0, 0.025}) {
    Experiment truth =
        make_experiment({{110, 45, 60, 90, 90, 90}, "P222", 3.5, wavelength, 80, 0.5});
    truth.indexed_crystal().basis = rotation({1, 0, 0}, 0.4) * Cell{110, 45, 60}.reciprocal_basis();
    const Pixels row{truth.detector.panels[0].distance() * wavelength / 110 / 0.1, 0};
    expect_truth(index_with(truth, strong_spots(truth), 0, row), truth);
    const Experiment kept =
        index_with(truth, strong_spots(truth), 0, row, {.repairs = false}).sweep.experiment;
    EXPECT_GT(kept.beam_centre().value_or(Pixels()).x, 505.3 + row.x / 2);
  }
}

TEST(IndexRepairs, HalfOfTheSpotsMayBeIce) {
  const Experiment truth = make_experiment({kProtein.cell, "P422", 2.2, 1, 30, 0.5});
  std::vector<Spot> spots = strong_spots(truth, 1.5);
  Random random(4);
  const size_t own = spots.size();
  while (spots.size() < 2 * own) {
    const double angle = 2 * std::asin(ice_rings()[spots.size() % 5] / 2),
                 azimuth = random.uniform(0, 2 * kPi);
    const auto impact =
        truth.detector.impact({std::sin(angle) * std::cos(azimuth),
                               std::sin(angle) * std::sin(azimuth), -std::cos(angle)});
    if (impact) {
      spots.push_back({.centroid = impact->pixels,
                       .z = random.uniform(0, 30),
                       .intensity = 3000 * random.exponential()});
    }
  }
  const IndexResult result = index_with(truth, spots);
  expect_truth(result, truth);
  EXPECT_NEAR(result.ice_spots, own, 0.03 * own);
  EXPECT_TRUE(result.sweep.experiment.other_lattices.empty());
}

TEST(IndexRepairs, FindsFiveLatticesAndTakesTheStrongest) {
  std::vector<Spot> spots;
  std::vector<Experiment> crystals;
  for (const double strength : {0.5, 0.4, 1.0, 0.6, 0.3}) {
    crystals.push_back(
        make_experiment({{45, 60, 75, 90, 90, 90}, "P222", 3, 1, 40, 0.5, crystals.size() + 1}));
    std::ranges::move(strong_spots(crystals.back(), 0.4, strength), std::back_inserter(spots));
  }
  const IndexResult result = index_with(crystals[0], spots);
  const Experiment& found = result.sweep.experiment;
  ASSERT_EQ(found.other_lattices.size(), 4);
  const auto is_planted = [&](const Crystal& crystal, size_t n) {
    return is_same_lattice(crystal.basis.inverse(), crystals[n].indexed_crystal().basis.inverse());
  };
  EXPECT_TRUE(is_planted(found.indexed_crystal(), 2));
  for (const size_t n : {0, 1, 3, 4}) {
    EXPECT_TRUE(std::ranges::any_of(found.other_lattices, [&](const OtherLattice& o) {
      return is_planted(o.crystal, n);
    })) << n;
  }
  EXPECT_NEAR(static_cast<double>(result.indexed) /
                  static_cast<double>(strong_spots(crystals[2], 0.4).size()),
              1, 0.02);
}

TEST(IndexRepairs, CentroidsThatMissAlongALongEdgeAreNoLattice) {
  const Experiment truth = make_experiment({{58, 58, 150, 90, 90, 90}, "P1", 2.2, 1, 60, 1});
  std::vector<Spot> spots = make_spots(truth, 0.08, 0.3);
  for (Spot& spot : spots) {
    spot.hkl = {};
    const auto x = static_cast<int>(spot.centroid.x), y = static_cast<int>(spot.centroid.y);
    const auto z = static_cast<int>(std::floor(spot.z));
    spot.box = {Rectangle{x, y, x + 1, y + 1}.grown(2), z, z + 1};
    if ((x + y) % 4 == 0) spot.z = z + 0.5;
  }
  EXPECT_TRUE(index_with(truth, spots).sweep.experiment.other_lattices.empty());
}

TEST(IndexRepairs, SatellitesAreReportedAndSoundSpotsRaiseNothing) {
  const Experiment truth = make_experiment({{30, 40, 50, 90, 90, 90}, "P222", 2.5, 1, 80, 0.5});
  std::vector<Spot> spots = strong_spots(truth);
  const IndexResult sound = index_with(truth, spots);
  EXPECT_FALSE(sound.satellites || sound.ice_spots > 0 || !sound.others_indexed.empty());

  Experiment larger = truth;
  larger.indexed_crystal().change_basis(BasisChange({{{{5, 0, 0}, {0, 1, 0}, {0, 0, 1}}}}),
                                        SpaceGroup());
  std::ranges::copy_if(make_spots(larger, 0.25, 0.03), std::back_inserter(spots),
                       [](const Spot& s) { return std::abs(s.hkl.h) % 5 == 2; });
  EXPECT_NEAR(std::abs(index_with(truth, spots).satellites.value_or(Satellites()).offset.x), 0.4,
              0.03);
}

TEST(BlankFrames, AreThoseWithoutTheCrystalAndNotThoseThatAreWeakOrLost) {
  const Experiment truth = make_experiment(kProtein);
  Sweep sweep{truth, strong_spots(truth)};
  sweep.experiment.scan.excluded = {{100, 104}};
  const PaintedFrames source(1, 1, {});
  const SweepFrames frames(source, sweep.experiment.scan);
  Random random(1);
  std::erase_if(sweep.spots, [&](const Spot& s) {
    return (s.z > 99 && s.z < 104) || (s.z > 60 && s.z < 80 && random.uniform() < 0.7);
  });
  EXPECT_TRUE(find_blank_frames(sweep, frames).empty());
  for (Spot& s : sweep.spots) {
    if ((s.z > 20 && s.z < 31) || (s.z > 44 && s.z < 45) || s.z > 115) {
      s.centroid = {random.uniform(0, 1000), random.uniform(0, 1000)};
    }
  }
  EXPECT_EQ(ranges_text(find_blank_frames(sweep, frames)), "21-31, 45, 116-120");
}

}  // namespace
}  // namespace harker::test
