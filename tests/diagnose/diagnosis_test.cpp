// Twinning, tNCS and anisotropy, planted in integrated intensities.
#include "harker/diagnose/diagnosis.h"

#include <gtest/gtest.h>

#include "harker/scale/merge.h"
#include "support/planted.h"

namespace harker::test {
namespace {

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
  const Diagnosis found = diagnosis_of(planted_sweep(
      [](const Prediction& p) { return true_intensity(p) * std::exp(-10 / square(p.d)); }));
  EXPECT_EQ(codes_of(found), "");
  // The planted atoms are points, so the form factor's own fall of about 10 is taken off 20.
  EXPECT_NEAR(found.wilson_b, 11, 3);
  EXPECT_EQ(codes_of(diagnosis_of(
                planted_sweep(true_intensity, {kPlantedGeometry.cell, "P422", 2.6, 1, 15, 1}))),
            "low_completeness ");
}

TEST(Diagnosis, NamesTheTwinLawAtWorkAndItsFraction) {
  const SpaceGroup own = group("P3");
  const Diagnosis found = diagnosis_of(planted_sweep(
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
  const Diagnosis shifted = diagnosis_of(planted_sweep(
      [](const Prediction& p) { return true_intensity(p) * (1 + 0.8 * std::cos(kPi * p.hkl.l)); }));
  EXPECT_EQ(codes_of(shifted), "pseudotranslation ");
  EXPECT_NEAR(std::abs(shifted.pseudotranslation.value_or(TranslationalNcs()).shift.z), 35, 1);

  // The mean falls to the noise of about 2 counts where exp(-B / (2 d^2)) is 1/1000.
  const Diagnosis found = diagnosis_of(planted_sweep(
      [](const Prediction& p) {
        return true_intensity(p) * std::exp(-50 / square(p.d) - 45 * square(p.hkl.l / 70.0));
      },
      {{80, 80, 70, 90, 90, 90}, "P422", 2.2, 1, 120, 1}));
  EXPECT_EQ(codes_of(found), "anisotropy ");
  EXPECT_EQ(found.axes.at(2).direction, "c*");
  EXPECT_NEAR(found.axes[0].limit.d_min, std::sqrt(100 / 13.8), 0.2);
  EXPECT_NEAR(found.axes[2].limit.d_min, std::sqrt(190 / 13.8), 0.3);
}

}  // namespace
}  // namespace harker::test
