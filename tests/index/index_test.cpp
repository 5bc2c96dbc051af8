#include "harker/index/index.h"

#include <gtest/gtest.h>

#include "harker/index/indexer.h"
#include "harker/index/lattice_fit.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

// Spots as a spot finder would hand them on, with a header that is a little off.
Sweep unindexed(const Experiment& truth, double share, size_t strays = 0, double beam_error = 1) {
  Sweep sweep{truth, make_spots(truth, 0.25, share)};
  Random random(8);
  for (size_t i = 0; i < strays; ++i) {
    sweep.spots.push_back({.centroid = {random.uniform(0, 1000), random.uniform(0, 1000)},
                           .z = random.uniform(0, truth.scan.z_end()),
                           .intensity = 100 * random.exponential()});
  }
  for (Spot& spot : sweep.spots) spot.hkl = {};
  sweep.experiment.crystal.reset();
  sweep.experiment.detector.move(Mat3::identity(), {},
                                 Vec3{0.08, -0.06, 0} * beam_error + Vec3{0, 0, 0.2});
  return sweep;
}

void expect_lattice(const IndexResult& result, const Geometry& geometry, double tolerance = 0.005) {
  const Cell found = result.sweep.experiment.indexed_crystal().cell();
  EXPECT_FALSE(matching_bases(found, geometry.cell, group(geometry.group), tolerance).empty())
      << found.text();
  EXPECT_EQ(result.bravais.back().setting.group.bravais_symbol(),
            group(geometry.group).bravais_symbol());
}

TEST(Index, FindsProteinsSmallMoleculesAndElectronData) {
  for (const auto& [geometry, share] : std::vector<std::pair<Geometry, double>>{
           {{{78, 78, 37, 90, 90, 90}, "P422"}, 0.3},
           {{{110, 62, 71, 90, 117, 90}, "C2", 3}, 0.3},
           {{{95, 95, 310, 90, 90, 120}, "R32", 4, 1, 150, 0.2}, 0.3},
           {{{4.9, 4.9, 5.4, 90, 90, 120}, "P622", 0.7, 0.7, 180, 1}, 0.8},
           {{{6, 6, 154, 90, 90, 90}, "P422", 1, 0.7, 400, 0.2}, 0.5},
           {{{7.3, 10.7, 11.1, 83, 108, 95}, "P1", 0.9, 0.025, 200, 0.5}, 0.6}}) {
    SCOPED_TRACE(geometry.cell.text());
    const IndexResult result = index_sweep(unindexed(make_experiment(geometry), share));
    expect_lattice(result, geometry);
    EXPECT_GT(result.indexed, result.sweep.spots.size() * 97 / 100);
    EXPECT_TRUE(result.warnings.empty());
  }
}

TEST(Index, EveryIndexerFindsTheLatticeAndTheFactorySaysWhichItPicked) {
  const Geometry geometry{{45, 60, 75, 90, 90, 90}, "I222", 2.2, 1, 30, 0.5};
  for (const std::string& name : indexer_names()) {
    KnownCrystal known;
    if (name == kKnownCellIndexer) {
      known.cell = to_reduced(geometry.cell, group("I222")).apply(geometry.cell);
    }
    const IndexResult result =
        index_sweep(unindexed(make_experiment(geometry), 0.8), {known, name});
    expect_lattice(result, geometry);
    EXPECT_EQ(result.indexer, name);
  }
  EXPECT_EQ(choose_indexers({90}).indexers.front()->name(), "fft3d");
  EXPECT_EQ(choose_indexers({2}).indexers.front()->name(), "fft1d");
  EXPECT_EQ(choose_indexers({2}).reason, "the spots cover only 2 degrees");
  EXPECT_FAULT(choose_indexers({.name = "magic"}), InputError, "magic");
}

// Sparse spots seldom have their true neighbours.
TEST(Index, WidensAnEstimateOfTheCellThatIsTooShort) {
  const Geometry geometry{{30, 40, 200, 90, 90, 90}, "P222", 3, 1, 120, 0.5};
  const Sweep sweep = unindexed(make_experiment(geometry), 0.015);
  std::vector<Vec3> points;
  points.reserve(sweep.spots.size());
  for (const Spot& spot : sweep.spots) {
    points.push_back(sweep.experiment.reciprocal_vector(0, spot.centroid, spot.z));
  }
  std::ranges::sort(points, {}, &Vec3::length);
  EXPECT_LT(estimate_max_cell(points), 150);
  expect_lattice(index_sweep(sweep), geometry, 0.01);
}

TEST(Index, ManagesOneDegree) {
  const Geometry geometry{{58, 58, 150, 90, 90, 90}, "P422", 2, 1, 5, 0.2};
  expect_lattice(index_sweep(unindexed(make_experiment(geometry), 0.5)), geometry, 0.01);
}

TEST(Index, IsNotMisledByStraysASecondCrystalOrARoughBeamCentre) {
  const Geometry geometry{{41, 53, 67, 90, 102, 90}, "P2"};
  Sweep sweep = unindexed(make_experiment(geometry), 0.2, 1500, 5);
  const size_t own = sweep.spots.size() - 1500;
  Geometry other = geometry;
  other.seed = 2;
  for (const Spot& spot : unindexed(make_experiment(other), 0.08).spots) {
    sweep.spots.push_back(spot);
  }
  const IndexResult result = index_sweep(sweep);
  expect_lattice(result, geometry);
  EXPECT_GT(result.indexed, own);
}

TEST(Index, SeesAWeakSuperlattice) {
  const Geometry geometry{{40, 51, 126, 90, 90, 90}, "P222"};
  const Experiment truth = make_experiment(geometry);
  Sweep sweep{truth};
  Random random(1);
  for (Spot& spot : make_spots(truth, 0.2, 0.3)) {
    if (spot.hkl.l % 2 != 0) spot.intensity /= 1000;
    if (spot.hkl.l % 2 == 0 || random.uniform() < 0.15) sweep.spots.push_back(spot);
  }
  expect_lattice(index_sweep(sweep), geometry);
}

TEST(Index, DoesNotTakeANearlyTetragonalLatticeForOne) {
  const Geometry geometry{{60, 60.5, 80, 90, 90.8, 90}, "P2"};
  const IndexResult result = index_sweep(unindexed(make_experiment(geometry), 0.2));
  expect_lattice(result, geometry);
  EXPECT_EQ(result.bravais.front().setting.group.bravais_symbol(), "tP");
}

TEST(Index, AdoptsAKnownCellAndGroupOrSaysWhyNot) {
  const Geometry geometry{{70, 45, 60, 90, 95, 90}, "I2"};
  const Sweep sweep = unindexed(make_experiment(geometry), 0.4);
  const IndexResult result = index_sweep(sweep, {{Cell{71, 45.5, 60, 90, 95.5, 90}, group("I2")}});
  const Crystal& crystal = result.sweep.experiment.indexed_crystal();
  EXPECT_EQ(crystal.group.name(), "I 1 2 1");
  EXPECT_LT(crystal.cell().distance_to(geometry.cell), 0.002);
  EXPECT_TRUE(std::ranges::none_of(result.sweep.spots, [&](const Spot& s) {
    return crystal.group.is_absent_by_centring(s.hkl);
  }));
  EXPECT_GT(result.indexed, sweep.spots.size() * 97 / 100);
  EXPECT_EQ(
      index_sweep(sweep, {{.group = group("C2")}}).sweep.experiment.indexed_crystal().group.name(),
      "C 1 2 1");
  EXPECT_FAULT(index_sweep(sweep, {{.group = group("P6")}}), NoResult, "cannot have");
  EXPECT_FAULT(index_sweep(sweep, {{Cell{33, 33, 91, 90, 90, 90}}}), NoResult,
               "not the given cell");
}

TEST(Index, FindsNoLatticeInNoise) {
  for (const size_t strays : {5, 40, 600}) {
    EXPECT_FAULT(index_sweep(unindexed(make_experiment(), 0, strays)), NoResult, "--beam");
  }
}

}  // namespace
}  // namespace harker::test
