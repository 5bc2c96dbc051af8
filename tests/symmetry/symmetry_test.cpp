#include "harker/symmetry/symmetry.h"

#include <gtest/gtest.h>

#include <map>

#include "harker/scale/merging_statistics.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

Sweep measured(const Geometry& geometry,
               const std::function<double(const Miller&)>& intensity = {}) {
  const SpaceGroup truth = group(geometry.group);
  Random random(geometry.seed);
  Sweep sweep = make_integrated(
      make_experiment(geometry),
      [&](const Prediction& p) {
        return 3000 * std::exp(-2 * square(geometry.d_min / p.d)) *
               (1 + 0.2 * std::sin(p.z / 20) + 0.03 * random.normal()) *
               (intensity ? intensity(p.hkl) : wilson_intensity(truth, p.hkl));
      },
      25, geometry.seed);
  disguise(sweep, geometry.seed);
  return sweep;
}

std::vector<int> numbers_of(const std::vector<SpaceGroup>& groups) {
  std::vector<int> numbers(groups.size());
  std::ranges::transform(groups, numbers.begin(), &SpaceGroup::number);
  return numbers;
}

Cell final_cell(Sweep sweep, const SymmetryResult& result) {
  std::vector<Sweep> sweeps{std::move(sweep)};
  result.apply(sweeps);
  return sweeps[0].experiment.indexed_crystal().cell();
}

TEST(Symmetry, FindsEachOfThe230Groups) {
  for (const SpaceGroup& truth : SpaceGroup::all()) {
    SCOPED_TRACE(truth.name());
    const double volume =
        1500 * std::sqrt(truth.laue_group().order()) / truth.to_primitive().real().determinant();
    std::vector sweeps{measured({cell_for(truth, volume), truth.name(), 1, 0.5, 100, 2,
                                 static_cast<uint64_t>(truth.number())})};
    const SymmetryResult result = find_symmetry(sweeps);
    EXPECT_EQ(std::ranges::count(numbers_of(result.candidates), truth.number()), 1);
    // No set of absences is shared by more than eight groups of one Laue class.
    EXPECT_LE(result.candidates.size(), 8);
    for (const SpaceGroup& candidate : result.candidates) {
      EXPECT_EQ(candidate.laue_class(), truth.laue_class());
    }
    // In the chosen setting, what is absent is weak.
    result.apply(sweeps);
    for (const Reflection& r : sweeps[0].reflections) {
      ASSERT_FALSE(result.group.is_absent(r.predicted.hkl) && r.summed.value > 40)
          << result.group.name();
    }
  }
}

TEST(Symmetry, ListsWhatTheAbsencesCannotSeparate) {
  const auto candidates = [](const char* name, double volume, double d_min) {
    return numbers_of(
        find_symmetry({measured({cell_for(group(name), volume), name, d_min, 0.7, 100, 2})})
            .candidates);
  };
  EXPECT_EQ(candidates("P43212", 2e5, 3), (std::vector{92, 96}));
  EXPECT_EQ(candidates("I222", 3e5, 3), (std::vector{23, 24}));
  EXPECT_EQ(candidates("P21/c", 1500, 1), (std::vector{14}));
  EXPECT_EQ(candidates("C2/c", 3000, 1), (std::vector{9, 15}));
}

TEST(Symmetry, ACentreOfSymmetryShowsInTheIntensities) {
  for (const char* name : {"P1", "P-1", "Pna21", "Pnma"}) {
    EXPECT_EQ(find_symmetry({measured({cell_for(group(name), 2000), name, 1, 0.7, 100, 2})}).group,
              group(name));
  }
}

TEST(Symmetry, AnAxisThatWasNotMeasuredSaysNothingOfItsScrew) {
  Sweep sweep = make_integrated(
      make_experiment({{40, 55, 70, 90, 90, 90}, "P212121", 3, 1, 100, 2}),
      [](const Prediction& p) { return 1000 * wilson_intensity(group("P212121"), p.hkl); });
  sweep.experiment.indexed_crystal().group = SpaceGroup();
  EXPECT_EQ(numbers_of(find_symmetry({sweep}).candidates), (std::vector{19}));
  std::erase_if(sweep.reflections, [](const Reflection& r) {
    return r.predicted.hkl.h == 0 && r.predicted.hkl.l == 0;
  });
  EXPECT_EQ(numbers_of(find_symmetry({sweep}).candidates), (std::vector{18, 19}));
}

TEST(Symmetry, PutsTheUniqueAxisOfP21212AlongC) {
  for (const Cell& cell :
       {Cell{55, 70, 40, 90, 90, 90}, {40, 70, 55, 90, 90, 90}, {40, 55, 70, 90, 90, 90}}) {
    const Sweep sweep = measured({cell, "P21212", 3, 1, 100, 2});
    for (const KnownCrystal& known : {KnownCrystal(), KnownCrystal{.group = group("P21212")}}) {
      const SymmetryResult result = find_symmetry({sweep}, {known});
      EXPECT_EQ(result.group.number(), 18);
      EXPECT_LT(final_cell(sweep, result).distance_to(cell), 1e-6);
    }
  }
}

TEST(Symmetry, AMonoclinicCrystalOnANearlyTetragonalLatticeStaysMonoclinic) {
  const Cell cell{50, 50.1, 70, 90, 90.1, 90};
  const Sweep sweep = measured({cell, "P21", 3, 1, 100, 2});
  const SymmetryResult result = find_symmetry({sweep});
  EXPECT_EQ(result.group, group("P21"));
  EXPECT_LT(final_cell(sweep, result).distance_to(cell), 1e-6);
  EXPECT_EQ(find_symmetry({sweep}, {{.group = group("P422")}}).warnings.at(0).code,
            "space_group_doubtful");
  EXPECT_FAULT(find_symmetry({sweep}, {{.group = group("P6")}}), NoResult, "does not go with");
}

TEST(Symmetry, PseudoSymmetryIsNotTakenForSymmetry) {
  const auto nearly = [](const Miller& hkl) {
    return 0.75 * wilson_intensity(group("P422"), hkl) +
           0.25 * wilson_intensity(group("P4"), {hkl.h, hkl.k, std::abs(hkl.l) + 100});
  };
  EXPECT_EQ(find_symmetry({measured({{50, 50, 70, 90, 90, 90}, "P4", 3, 1, 100, 2}, nearly)})
                .group.laue_class(),
            "4/m");
}

TEST(Symmetry, KeepsTheUsersSetting) {
  for (const auto& [name, cell] : {std::pair{"I2", Cell{60, 45, 70, 90, 95, 90}},
                                   {"R3:R", {50, 50, 50, 80, 80, 80}},
                                   {"P21/n", {9, 12, 14, 90, 100, 90}}}) {
    const Sweep sweep = measured({cell, name, cell.a > 20 ? 3.0 : 1.0, 0.7, 100, 2});
    const SymmetryResult result = find_symmetry({sweep}, {{cell, group(name)}});
    EXPECT_EQ(result.group, group(name));
    EXPECT_LT(final_cell(sweep, result).distance_to(cell), 1e-6) << name;
    EXPECT_TRUE(result.warnings.empty()) << name;
  }
}

TEST(Symmetry, WritesCentredLatticesInTheirConventionalSettings) {
  for (const auto& [name, cell, conventional] :
       {std::tuple{"I2", Cell{60, 45, 70, 90, 95, 90}, "C 1 2 1"},
        {"R3:R", {50, 50, 50, 80, 80, 80}, "R 3:H"},
        {"R3", {64, 64, 100, 90, 90, 120}, "R 3:H"}}) {
    const Sweep sweep = measured({cell, name, 3, 1, 100, 2});
    const SymmetryResult result = find_symmetry({sweep});
    EXPECT_EQ(result.group.name(), conventional);
    EXPECT_FALSE(matching_bases(to_reduced(cell, group(name)).apply(cell),
                                final_cell(sweep, result), result.group, 1e-6)
                     .empty())
        << name;
  }
}

TEST(Symmetry, BringsSweepsOntoOneIndexing) {
  for (const auto& [name, cell] :
       {std::pair{"P31", Cell{50, 50, 60, 90, 90, 120}}, {"P21", {50, 50.1, 70, 90, 90.05, 90}}}) {
    std::vector<Sweep> sweeps;
    for (uint64_t seed = 1; seed <= 5; ++seed) {
      sweeps.push_back(measured({cell, name, 3, 1, 40, 1, seed}));
    }
    const SymmetryResult result = find_symmetry(sweeps);
    result.apply(sweeps);
    EXPECT_EQ(result.group.laue_class(), group(name).laue_class());
    EXPECT_LT(merging_statistics(uniques_of(scale(sweeps)), 3, false).overall.r_meas, 0.07) << name;
  }
}

TEST(Symmetry, RefusesSweepsOfDifferentCrystals) {
  EXPECT_FAULT(find_symmetry({measured({.frames = 10}),
                              measured({.cell = {50, 50, 50, 90, 90, 90}, .frames = 10})}),
               NoResult, "one crystal form");
}

TEST(Symmetry, WeakClassesAreNoGlidesOrScrews) {
  const SpaceGroup truth = group("P 2 2 2");
  for (const double edge : {11.0, 50.0}) {
    const Geometry geometry{
        {edge, 1.2 * edge, 1.5 * edge, 90, 90, 90}, "P 2 2 2", edge / 15, 0.5, 100, 1.5};
    const SymmetryResult result = find_symmetry({measured(geometry, [&](const Miller& hkl) {
      return wilson_intensity(truth, hkl) * ((hkl.h + hkl.k + hkl.l) % 2 == 0 ? 2 : 0.03);
    })});
    EXPECT_EQ(std::ranges::count(numbers_of(result.candidates), truth.number()), 1) << edge;
    EXPECT_TRUE(result.group.is_sohncke()) << result.group.name();
  }
}

TEST(Symmetry, APerfectTwinsOwnGroupBecomesACandidate) {
  const SpaceGroup truth = group("P 21 21 21");
  std::vector sweeps{
      measured({{50, 50.1, 70, 90, 90, 90}, "P 21 21 21", 2.6, 1, 100, 1}, [&](const Miller& hkl) {
        return (wilson_intensity(truth, hkl) + wilson_intensity(truth, {hkl.k, hkl.h, -hkl.l})) / 2;
      })};
  SymmetryResult result = find_symmetry(sweeps);
  ASSERT_EQ(result.group.laue_group().order(), 8);
  result.apply(sweeps);
  admit_twin_subgroups(sweeps, {}, result);
  EXPECT_EQ(std::ranges::count(numbers_of(result.twin_candidates), truth.number()), 1);
  EXPECT_LT(result.laue_groups.front().probability, 0.5);
  EXPECT_EQ(result.warnings.at(0).code, "laue_group_uncertain");
}

TEST(Symmetry, KeepsTheIndexingThatTheDataCameIn) {
  for (const auto& [name, cell] : {std::pair{"P21/n", Cell{9, 12, 14, 90, 112, 90}},
                                   {"P31", {50, 50, 60, 90, 90, 120}},
                                   {"P 21 21 21", {60, 40, 50}}}) {
    const SpaceGroup truth = group(name);
    Sweep sweep =
        make_integrated(make_experiment({cell, name, cell.a > 20 ? 3.0 : 1.0, 0.7, 100, 2}),
                        [&](const Prediction& p) { return 2000 * wilson_intensity(truth, p.hkl); });
    const SymmetryResult result = find_symmetry({sweep}, {.keeps_setting = true});
    EXPECT_EQ(result.group, truth);
    EXPECT_EQ(result.changes.at(0), BasisChange()) << name;
  }
}

TEST(Symmetry, ALargeCellMayHaveACentreAndASmallCubicOneMostLikelyHas) {
  const auto found = [](const char* name, const Cell& cell, double d_min) {
    return find_symmetry({measured({cell, name, d_min, 0.7, 100, 2})}).group;
  };
  EXPECT_EQ(found("P-1", cell_for(group("P-1"), 35000), 2), group("P-1"));
  EXPECT_EQ(found("Fm-3m", {5.64, 5.64, 5.64}, 0.6), group("Fm-3m"));
}

}  // namespace
}  // namespace harker::test
