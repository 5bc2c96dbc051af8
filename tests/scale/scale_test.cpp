#include "harker/scale/scale.h"

#include <gtest/gtest.h>

#include <map>

#include "harker/scale/merge.h"
#include "harker/scale/merging_statistics.h"
#include "harker/scale/scale_model.h"
#include "support/models.h"

namespace harker::test {
namespace {

const SpaceGroup& tetragonal() {
  static const SpaceGroup kGroup = group("P41212");
  return kGroup;
}
double truth(const Miller& hkl) { return wilson_intensity(tetragonal(), hkl); }
Experiment crystal(uint64_t seed = 1) {
  return make_experiment({{50, 50, 70, 90, 90, 90}, "P41212", 2.6, 1, 180, 0.5, seed});
}

// After a scale and a B factor, which merging cannot know.
double r_against_truth(const ScaleResult& scaled) {
  const auto merged = merge(uniques_of(scaled), 2.6);
  const auto s2 = [&](const MergedReflection& r) {
    return (scaled.cell.reciprocal_basis() * r.hkl.real()).length_squared();
  };
  NormalEquations line(2);
  for (const MergedReflection& r : merged) {
    if (truth(r.hkl) > 0.5) {
      line.add(std::array{1.0, s2(r)}, std::log(r.intensity.value / truth(r.hkl)), 1);
    }
  }
  const std::vector<double> fit = line.solve().value_or(std::vector<double>(2));
  double difference = 0, sum = 0;
  for (const MergedReflection& r : merged) {
    difference += std::abs(r.intensity.value / std::exp(fit[0] + fit[1] * s2(r)) - truth(r.hkl));
    sum += truth(r.hkl);
  }
  return difference / sum;
}

TEST(Scale, RemovesPlantedScaleDecayAndAbsorptionFromTwoSweeps) {
  std::vector<Sweep> sweeps;
  for (const int n : {1, 2}) {
    const Experiment e = crystal(n);
    sweeps.push_back(make_integrated(e, [&](const Prediction& p) {
      const Vec3 ray = e.goniometer.at(e.scan.angle_at(p.z)).transposed() * p.s1.unit();
      return (n == 1 ? 4e4 : 5e3) * truth(p.hkl) * (1 + 0.3 * std::sin(p.z / 25)) *
             std::exp(-8 * p.z / 180 / (2 * square(p.d))) * (1 + 0.3 * ray.x * ray.y + 0.2 * ray.x);
    }));
  }
  const ScaleResult scaled = scale(sweeps);
  EXPECT_TRUE(scaled.converged);
  EXPECT_LT(r_against_truth(scaled), 0.005);
  EXPECT_LT(merging_statistics(uniques_of(scaled), 2.6, false).overall.r_meas, 0.012);
  EXPECT_NEAR(scaled.frames[0].b.back() - scaled.frames[0].b.front(), 8, 1);
}

TEST(Scale, FindsThePlantedErrorModelAndOutliers) {
  Random random(1);
  Sweep sweep = make_integrated(crystal(), [&](const Prediction& p) {
    return 1500 * square(truth(p.hkl)) * (1 + 0.05 * random.normal());
  });
  for (Reflection& r : sweep.reflections) r.summed.variance /= 2.25;
  for (size_t i = 0; i < sweep.reflections.size(); i += 200) {
    sweep.reflections[i].summed.value += 1e5;
  }
  const ScaleResult scaled = scale({sweep});
  EXPECT_NEAR(scaled.errors.a, 1.5, 0.12);
  EXPECT_NEAR(1 / scaled.errors.isa(), 0.05, 0.006);
  int missed = 0, blamed = 0;
  for (size_t i = 0; i < scaled.equivalents.size(); ++i) {
    for (const Observation& o : scaled.equivalents[i]) {
      missed +=
          static_cast<int>(o.row % 200 == 0 && !o.is_outlier && scaled.equivalents[i].size() > 2);
      blamed += static_cast<int>(o.row % 200 != 0 && o.is_outlier);
    }
  }
  EXPECT_LE(missed, 3);
  EXPECT_LE(blamed, 10);
}

TEST(Scale, WeakCountsMergeWithoutBias) {
  const Sweep sweep = make_integrated(crystal(), [](const Prediction&) { return 3; }, 1);
  Equivalents equivalents(gather_observations({sweep}, {}), tetragonal(), mean_cell({sweep}));
  double sum = 0;
  for (size_t i = 0; i < equivalents.size(); ++i) {
    sum += ErrorModel().set_variances(equivalents[i]).value;
  }
  // Weights from each one's own counts would give about 2.1.
  EXPECT_NEAR(sum / static_cast<double>(equivalents.size()), 3, 0.08);
}

TEST(Scale, KeepsARealAnomalousDifference) {
  const auto mean = [](const Prediction& p) {
    const bool is_minus =
        tetragonal().to_asu(p.hkl).isym % 2 == 0 && !tetragonal().is_centric(p.hkl);
    return 1e4 * truth(p.hkl) * (is_minus ? 0.8 : 1.2);
  };
  const ScaleResult scaled = scale({make_integrated(crystal(), mean)}, {.anomalous = true});
  std::vector<double> ratios;
  for (const MergedReflection& r : merge(uniques_of(scaled), 2.6)) {
    const double ratio = r.intensity_plus.value / r.intensity_minus.value;
    if (tetragonal().is_centric(r.hkl)) {
      EXPECT_EQ(ratio, 1);
    } else if (std::isfinite(ratio)) {
      ratios.push_back(ratio);
    }
  }
  EXPECT_NEAR(median(ratios), 1.5, 0.01);
  EXPECT_GT(merging_statistics(uniques_of(scaled), 2.6, true).overall.cc_anom, 0.98);
}

TEST(Scale, HarmonicsAreOrthonormal) {
  constexpr int kPoints = 4000;
  std::vector<double> products(size_t{48} * 48);
  for (int n = 0; n < kPoints; ++n) {
    const double z = 1 - (2 * n + 1.0) / kPoints, azimuth = 2 * kPi * std::numbers::phi * n;
    const auto y = spherical_harmonics(
        {std::sqrt(1 - z * z) * std::cos(azimuth), std::sqrt(1 - z * z) * std::sin(azimuth), z}, 6);
    for (int i = 0; i < 48 * 48; ++i) products[i] += y[i / 48] * y[i % 48] / kPoints;
  }
  for (int i = 0; i < 48 * 48; ++i) EXPECT_NEAR(products[i], i / 48 == i % 48 ? 1 : 0, 2e-3);
}

TEST(Merge, StatisticsMatchAWorkedExample) {
  std::vector<Observation> observations;
  for (const auto& [hkl, value] : std::vector<std::pair<Miller, float>>{{{1, 0, 0}, 90},
                                                                        {{-1, 0, 0}, 110},
                                                                        {{0, 1, 0}, 10},
                                                                        {{0, 1, 0}, 20},
                                                                        {{0, -1, 0}, 30},
                                                                        {{0, 1, 1}, 7}}) {
    observations.push_back({.hkl = hkl, .raw = {value, 4}, .variance = 4});
  }
  const Cell cell{10, 10, 10, 90, 90, 90};
  const ShellStatistics s =
      merging_statistics(
          uniques_of({SpaceGroup(), cell, Equivalents(observations, SpaceGroup(), cell)}), 1, false)
          .overall;
  EXPECT_NEAR(s.r_merge, 40.0 / 260, 1e-9);
  EXPECT_NEAR(s.r_meas, (20 * std::sqrt(2) + 20 * std::sqrt(1.5)) / 260, 1e-9);
  EXPECT_NEAR(s.r_pim, (20 + 20 / std::sqrt(2)) / 260, 1e-9);
  EXPECT_NEAR(s.i_over_sigma, (50 * std::sqrt(2) + 10 * std::sqrt(3) + 3.5) / 3, 1e-6);
  EXPECT_EQ(s.multiplicity, 2);
  EXPECT_NEAR(s.completeness, 3.0 / 9, 1e-9);  // three axes and six face diagonals
}

TEST(Merge, TheLimitIsWhereTheoryPutsCcHalfAtThreeTenths) {
  // CC1/2 = var(I) / (var(I) + 2 sigma^2 / n), with var(I) = 1.15 <I>^2 given the centric ones.
  const auto mean = [](double d) { return 3000 * std::exp(-60 / square(d)); };
  const ScaleResult scaled = scale({make_integrated(
      crystal(), [&](const Prediction& p) { return mean(p.d) * truth(p.hkl); }, 400)});
  const ResolutionLimit limit = resolution_limit(uniques_of(scaled));
  const double n =
      merging_statistics(uniques_of(scaled), limit.d_min, false).shells.back().multiplicity;
  EXPECT_EQ(limit.criterion, "cc_half");
  EXPECT_NEAR(limit.d_min, std::sqrt(60 / std::log(3000 / std::sqrt(0.3 / 0.7 * 800 / n / 1.15))),
              0.1);
}

TEST(Merge, FreeFlagsAreATwentiethAndSharedWithTwinMates) {
  const Experiment experiment = make_experiment({{50, 50, 70, 90, 90, 90}, "P4", 2.2, 1, 360, 0.5});
  const auto merged =
      merge(uniques_of(scale({make_integrated(
                experiment,
                [](const Prediction& p) { return 500 * wilson_intensity(group("P4"), p.hkl); })})),
            2.2);
  std::map<Miller, int> flags;
  for (const MergedReflection& r : merged) {
    EXPECT_EQ(flags.try_emplace(tetragonal().to_asu(r.hkl).hkl, r.free_flag).first->second,
              r.free_flag);
  }
  EXPECT_NEAR(
      1.0 * std::ranges::count(merged, 0, &MergedReflection::free_flag) / std::ssize(merged), 0.05,
      0.012);
}

TEST(FrenchWilson, MatchesDirectIntegrationOfThePosterior) {
  for (const bool centric : {false, true}) {
    for (const auto& [intensity, expected] : {std::pair{-35.0, 40.0},
                                              {0.0, 40.0},
                                              {14.0, 5.0},
                                              {120.0, 300.0},
                                              {900.0, 300.0},
                                              {5.0, 0.2}}) {
      double total = 0, first = 0, second = 0;
      for (int i = 0; i < 100000; ++i) {
        const double f = (i + 0.5) * 4e-4;
        const double prior =
            centric ? std::exp(-f * f / (2 * expected)) : f * std::exp(-f * f / expected);
        const double weight = prior * std::exp(-square((f * f - intensity) / 10) / 2);
        total += weight;
        first += weight * f;
        second += weight * f * f;
      }
      const Measured amplitude = posterior_amplitude({intensity, 10}, expected, centric);
      EXPECT_NEAR(amplitude.value / (first / total), 1, 0.003) << intensity;
      EXPECT_NEAR(amplitude.sigma / std::sqrt(second / total - square(first / total)), 1, 0.005)
          << intensity;
    }
  }
}

}  // namespace
}  // namespace harker::test
