// Faults planted in integrated intensities.
#include "harker/diagnose/diagnosis.h"

#include <gtest/gtest.h>

#include "harker/experiment/ice.h"
#include "harker/scale/damage.h"
#include "harker/scale/ice_outliers.h"
#include "harker/scale/merge.h"
#include "harker/scale/odd_sweeps.h"
#include "harker/symmetry/common_indexing.h"
#include "harker/symmetry/symmetry.h"
#include "support/models.h"

namespace harker::test {
namespace {

const Geometry kTetragonal{{50, 50, 70, 90, 90, 90}, "P422", 2.6, 1, 120, 1};
using Intensity = std::function<double(const Prediction&)>;

double sound(const Prediction& p) {
  static const SpaceGroup kGroup = group("P422");
  return 2000 * wilson_intensity(kGroup, p.hkl);
}
// Of another structure.
double unrelated(const Prediction& p) {
  static const SpaceGroup kGroup = group("P422");
  return 2000 * Random(5, kGroup.to_asu(p.hkl).hkl.key()).exponential();
}

Sweep measured(const Intensity& intensity, Geometry geometry = kTetragonal, uint64_t seed = 1) {
  geometry.seed = seed;
  return make_integrated(make_experiment(geometry), intensity, 25, seed);
}

Diagnosis diagnosis_of(const Sweep& sweep) {
  const ScaleResult scaled = scale({sweep});
  const Uniques uniques = uniques_of(scaled);
  const double d_min = resolution_limit(uniques).d_min;
  return diagnose({scaled.group, scaled.cell, 1, merge(uniques, d_min)}, uniques,
                  merging_statistics(uniques, d_min, false));
}

std::string codes_of(const Diagnosis& diagnosis) {
  std::string codes;
  for (const Warning& warning : diagnosis.warnings) codes += warning.code + " ";
  return codes;
}

TEST(Diagnosis, SoundDataRaiseNothingAndGiveTheirWilsonB) {
  const Diagnosis found = diagnosis_of(
      measured([](const Prediction& p) { return sound(p) * std::exp(-10 / square(p.d)); }));
  EXPECT_EQ(codes_of(found), "");
  // The planted atoms are points, so the form factor's own fall of about 10 is taken off 20.
  EXPECT_NEAR(found.wilson_b, 11, 3);
  EXPECT_EQ(codes_of(diagnosis_of(measured(sound, {kTetragonal.cell, "P422", 2.6, 1, 15, 1}))),
            "low_completeness ");
}

TEST(Diagnosis, NamesTheTwinLawAtWorkAndItsFraction) {
  const SpaceGroup own = group("P3");
  const Diagnosis found = diagnosis_of(measured(
      [&](const Prediction& p) {
        return 3000 * std::lerp(wilson_intensity(own, p.hkl),
                                wilson_intensity(own, {p.hkl.k, p.hkl.h, -p.hkl.l}), 0.25);
      },
      {{50, 50, 70, 90, 90, 120}, "P3", 2.6, 1, 180, 1}));
  ASSERT_EQ(codes_of(found), "twinning indexing_ambiguity ");
  const TwinTest& test = found.twinning;
  ASSERT_EQ(test.laws.size(), 3);
  const auto best = std::ranges::max_element(test.law_fractions) - test.law_fractions.begin();
  EXPECT_NEAR(test.law_fractions[best], 0.25, 0.02);
  EXPECT_TRUE(test.laws[best] == "k,h,-l" || test.laws[best] == "h,-h-k,-l" ||
              test.laws[best] == "-h-k,k,-l")
      << test.laws[best];
  EXPECT_NE(found.warnings[0].message.find(test.laws[best]), std::string::npos);
}

TEST(Diagnosis, FindsATranslationAndTheLimitAlongEachAxis) {
  const Diagnosis shifted = diagnosis_of(
      measured([](const Prediction& p) { return sound(p) * (1 + 0.8 * std::cos(kPi * p.hkl.l)); }));
  EXPECT_EQ(codes_of(shifted), "pseudotranslation ");
  EXPECT_NEAR(std::abs(shifted.pseudotranslation.value_or(Pseudotranslation()).shift.z), 35, 1);

  // The mean falls to the noise of about 2 counts where exp(-B / (2 d^2)) is 1/1000.
  const Diagnosis found = diagnosis_of(measured(
      [](const Prediction& p) {
        return sound(p) * std::exp(-50 / square(p.d) - 45 * square(p.hkl.l / 70.0));
      },
      {{80, 80, 70, 90, 90, 90}, "P422", 2.2, 1, 120, 1}));
  EXPECT_EQ(codes_of(found), "anisotropy ");
  EXPECT_EQ(found.axes.at(2).direction, "c*");
  EXPECT_NEAR(found.axes[0].limit.d_min, std::sqrt(100 / 13.8), 0.2);
  EXPECT_NEAR(found.axes[2].limit.d_min, std::sqrt(190 / 13.8), 0.3);
}

TEST(Damage, FramesThatOnlyFadeStayAndThoseThatChangeGo) {
  const Geometry wide{kTetragonal.cell, "P422", 3, 1, 300, 1};
  const auto fading = [](const Prediction& p) {
    return std::exp(-15 * p.z / 300 / (2 * square(p.d)));
  };
  const std::vector faded{
      measured([&](const Prediction& p) { return sound(p) * fading(p); }, wide)};
  EXPECT_NEAR(b_rise(scale(faded).frames[0]), 13.5, 1);
  EXPECT_TRUE(find_spoilt_frames(faded, scale(faded)).empty());

  const std::vector changed{measured(
      [&](const Prediction& p) {
        return std::lerp(sound(p), unrelated(p), p.z > 210 ? 0.4 : 0) * fading(p);
      },
      wide)};
  const auto spoilt = find_spoilt_frames(changed, scale(changed));
  ASSERT_EQ(spoilt.size(), 1);
  EXPECT_EQ(ranges_text({spoilt[0].frames}), "211-300");
}

TEST(OddSweeps, OneOfAnotherStructureOrCellIsFoundAndAWeakOneIsNot) {
  const Geometry wedge{kTetragonal.cell, "P422", 3, 1, 30, 1};
  std::vector sweeps{measured(sound, wedge, 1),
                     measured([](const Prediction& p) { return sound(p) / 100; }, wedge, 2),
                     measured(sound, wedge, 3)};
  EXPECT_FALSE(find_odd_sweep(scale(sweeps)));
  EXPECT_TRUE(sweeps_of_other_cells(sweeps).empty());
  sweeps.insert(
      sweeps.begin() + 1,
      measured([](const Prediction& p) { return (sound(p) + unrelated(p)) / 2; }, wedge, 4));
  const OddSweep odd = find_odd_sweep(scale(sweeps)).value_or(OddSweep());
  EXPECT_EQ(odd.sweep, 1);
  EXPECT_NEAR(odd.cc, 0.7, 0.1);
  sweeps[0] = measured(sound, {.frames = 5});
  EXPECT_EQ(sweeps_of_other_cells(sweeps), std::vector<size_t>{0});
}

TEST(Ice, AFewHugeIntensitiesDoNotFlatterCcHalf) {
  const auto weak = [](const Prediction& p) { return sound(p) * std::exp(-60 / square(p.d)); };
  const Geometry geometry{{80, 80, 90, 90, 90, 90}, "P422", 2.1, 1, 60, 1};
  ScaleResult clean = scale({measured(weak, geometry)});
  EXPECT_EQ(reject_ice(clean).reflections, 0);
  ScaleResult iced = scale({measured(
      [&](const Prediction& p) {
        return weak(p) + (ice_ring_at(1 / p.d) == 4 && unrelated(p) > 7000 ? 300 : 0);
      },
      geometry)});
  const auto cc_half_at_ring = [](const ScaleResult& scaled) {
    return merging_statistics(uniques_of(scaled), 2.2, false).shells.back().cc_half;
  };
  EXPECT_GT(cc_half_at_ring(iced), 0.9);
  EXPECT_NEAR(reject_ice(iced).spacings.at(0), 2.249, 0.001);
  EXPECT_LT(cc_half_at_ring(iced), 0.1);
}

TEST(Reference, SettlesAnAmbiguousIndexingOrSaysThatItCannot) {
  const Geometry geometry{{50, 50, 60, 90, 90, 120}, "P31", 3, 1, 60, 1};
  const SpaceGroup own = group("P31");
  const auto intensity = [&](const Prediction& p) { return 2000 * wilson_intensity(own, p.hkl); };
  const ScaleResult first = scale({measured(intensity, geometry)});
  const MergedData reference{own, first.cell, 1, merge(uniques_of(first), 3)};
  for (uint64_t seed = 2; seed < 8; ++seed) {
    std::vector sweeps{measured(intensity, geometry, seed)};
    disguise(sweeps[0], seed);
    const SymmetryResult result = find_symmetry(sweeps, {{first.cell, own}, {}, &reference});
    result.apply(sweeps);
    Correlation with_truth;
    for (const Reflection& r : sweeps[0].reflections) {
      with_truth.add(r.summed.value, intensity(r.predicted));
    }
    EXPECT_GT(with_truth.value(), 0.99);
    EXPECT_TRUE(result.warnings.empty());
  }
  EXPECT_EQ(find_symmetry({measured(unrelated, geometry)}, {{first.cell, own}, {}, &reference})
                .warnings.at(0)
                .code,
            "reference_disagrees");
}

}  // namespace
}  // namespace harker::test
