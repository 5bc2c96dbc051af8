#include "harker/integrate/integrate.h"

#include <gtest/gtest.h>

#include <atomic>

#include "harker/core/statistics.h"
#include "harker/index/index.h"
#include "harker/integrate/intensity.h"
#include "harker/integrate/learn_profile.h"
#include "harker/integrate/peak_loops.h"
#include "harker/spots/find_spots.h"
#include "harker/spots/survey.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(Background, IsUnbiasedAtAnyLevelAndIgnoresOutliers) {
  Random random(1);
  for (const double level : {0.05, 1.0, 200.0}) {
    BackgroundSum clean, contaminated;
    for (int box = 0; box < 2000; ++box) {
      std::vector<float> pixels(120);
      for (float& value : pixels) value = static_cast<float>(random.poisson(level));
      clean += robust_background(pixels);
      std::ranges::generate(pixels, [&] { return static_cast<float>(random.poisson(level)); });
      std::fill_n(pixels.begin(), 9, static_cast<float>(20 + 3 * level));
      contaminated += robust_background(pixels);
    }
    const double error = 4 * std::sqrt(level / clean.count);
    EXPECT_NEAR(clean.mean(), level, error);
    EXPECT_NEAR(contaminated.mean(), level, error);
  }
}

TEST(Background, OfAStillFindsReadOutNoiseAndIgnoresOutliersOnBothSides) {
  Random random(1);
  for (const double read_noise : {0.0, 3.0}) {
    std::vector<double> pixels(20'000);
    for (double& value : pixels) value = random.poisson(4) + read_noise * random.normal();
    std::fill_n(pixels.begin(), 30, 500);
    std::fill_n(pixels.rbegin(), 30, -100);
    const MeasuredBackground found = measure_background(pixels);
    EXPECT_NEAR(found.mean, 4, 0.1);
    EXPECT_NEAR(found.pixel_variance / (4 + square(read_noise)), 1, 0.04);
    EXPECT_NEAR(found.count, 20'000 - 60, 5);
  }
}

TEST(Background, BoxScanMatchesALoopOnEveryInstructionSet) {
  for (const bool is_wide : {false, true}) {
    Frame frame;
    PaintedFrames(
        50, 20,
        [](int, int, int, Random& r) { return r.uniform() < 0.1 ? UINT32_MAX : r.poisson(9); },
        is_wide)
        .read(1, frame);
    std::vector<uint16_t> claimed(frame.size() + Frame::kPadding);
    const Rectangle area{13, 2, 50, 20};
    BoxTotals expected;
    for (int at = 0; at < 1000; ++at) {
      claimed[at] = at % 7 == 0 ? 3 : 0;
      if (!area.contains(at % 50, at / 50) || claimed[at] != 0 || frame[at] > 60000) continue;
      expected = {expected.sum + frame[at], expected.count + 1,
                  std::max(expected.largest, frame[at])};
    }
    for_each_instruction_set([&] {
      const BoxTotals totals = scan_box(frame.visit([]<class Pixel>(const Pixel* pixels) {
        return PixelRows(RowRing<const Pixel>{pixels, 50});
      }),
                                        {claimed.data(), 50}, area, 60000);
      EXPECT_EQ(std::tie(totals.sum, totals.count, totals.largest),
                std::tie(expected.sum, expected.count, expected.largest));
    });
  }
}

TEST(Profile, IsLaidAsTheKernelsLayItOnEveryInstructionSet) {
  const ReferenceProfile table = ReferenceProfile::gaussian();
  const PeakEllipse e =
      PeakRegion{&table, {20.3, 31.8}, {0.5F, 0.1F, 0.1F, 0.9F}, 4, 9, 5}.ellipse();
  for_each_instruction_set([&] {
    std::vector<float> densities(e.width * e.height + kPeakLanes);
    int32_t total = sample_profile(e, table.density.data(), densities.data());
    EXPECT_NEAR(1.0 * total / kDensityUnits, 1 / 0.44, 0.01);
    for (int n = 0; n < e.width * e.height; ++n) {
      EXPECT_EQ(densities[n], density_in(e, table.density.data(), n % e.width, n / e.width));
      total -= density_units(densities[n]);
    }
    EXPECT_EQ(total, 0);
  });
}

using SliceValues = std::array<float, 128>;

ShoeboxSlice gaussian_slice(double intensity, double level, Random& random, SliceValues& values) {
  const ShoeboxSlice slice{.partiality = 1,
                           .peak = {0, 0, 7, 7},
                           .background = {1.0 * random.poisson(200 * level), 200},
                           .capacity = 64,
                           .values = values.data()};
  for (int n = 0; n < 49; ++n) {
    const double expected = std::exp(-(square(n % 7 - 3) + square(n / 7 - 3)) / 2.0) / 6.2798;
    slice.profile()[n] = static_cast<float>(expected);
    slice.counts()[n] = static_cast<float>(random.poisson(level + intensity * expected));
  }
  return slice;
}

void keep_first(int count, const ShoeboxSlice& slice) {
  std::fill(slice.profile() + count, slice.counts(), 0.0F);
  std::fill(slice.counts() + count, slice.ring_background(), 0.0F);
}

TEST(Intensity, BothEstimatesAreUnbiasedWithHonestErrorsAndTheFitIsTheBetter) {
  Random random(2);
  for (const double intensity : {0.0, 8.0, 2000.0}) {
    constexpr int kTrials = 3000;
    std::array<double, 2> bias{}, squares{}, claimed{};
    for (int i = 0; i < kTrials; ++i) {
      SliceValues values{};
      const std::array slices{gaussian_slice(intensity, 2, random, values)};
      Reflection r;
      estimate_intensity(slices, 1, r);
      for (int k = 0; k < 2; ++k) {
        const Estimate& estimate = k == 0 ? r.summed : r.profile_fitted;
        bias[k] += (estimate.value - intensity) / kTrials;
        squares[k] += square(estimate.value - intensity) / kTrials;
        claimed[k] += estimate.variance / kTrials;
      }
    }
    for (int k = 0; k < 2; ++k) {
      EXPECT_NEAR(bias[k], 0, 0.08 * std::sqrt(squares[k]));
      EXPECT_NEAR(claimed[k] / squares[k], 1, 0.12);
    }
    EXPECT_LT(squares[1], squares[0] * (intensity < 100 ? 0.5 : 1.02));
  }
}

TEST(Intensity, DropsAZingerAndGivesReasonsForFailing) {
  Random random(3);
  const auto outcome = [&](const std::function<void(ShoeboxSlice&)>& spoil) {
    SliceValues values{};
    std::array slices{gaussian_slice(500, 2, random, values)};
    spoil(slices[0]);
    Reflection reflection;
    estimate_intensity(slices, 1, reflection);
    return reflection;
  };
  EXPECT_NEAR(outcome([](ShoeboxSlice& s) { s.counts()[9] = 3000; }).profile_fitted.value, 500, 80);
  const Reflection cut = outcome([](ShoeboxSlice& s) { keep_first(28, s); });
  EXPECT_NEAR(cut.measured_fraction, 0.7, 0.01);
  EXPECT_NEAR(cut.profile_fitted.value, 500, 90);
  EXPECT_FALSE(cut.summed.exists());
  EXPECT_EQ(outcome([](ShoeboxSlice& s) { keep_first(21, s); }).failure,
            Failure::too_little_measured);
  EXPECT_EQ(outcome([](ShoeboxSlice& s) { s.is_overloaded = true; }).failure, Failure::overloaded);
  EXPECT_EQ(outcome([](ShoeboxSlice& s) { s.background = {}; }).failure, Failure::no_background);
}

// Slanted spots with a halo, painted on two panels with a formula of their own.
class PlantedSpots : public FrameSource {
 public:
  static constexpr double kMosaicity = 0.12;
  static constexpr int kLostFrame = 20;

  PlantedSpots() : experiment(make_experiment({{30, 36, 44, 90, 90, 90}, "P1", 1.8, 1, 40, 0.4})) {
    std::vector<Panel>& panels = experiment.detector.panels;
    panels[0].pixel_size = {0.2, 0.2};
    panels[0].width = 500;
    panels[0].height = 245;
    panels.push_back(panels[0]);
    panels[1].origin = panels[0].position({0, 51});
    panels[1].frame_y = 245;
    predictions_ = predict_reflections(experiment, {RockingCurve(radians(kMosaicity)), 5, 0.04});
  }

  void add_lattice(const Crystal& crystal) {
    painted_.clear();
    Experiment other = experiment;
    other.crystal = crystal;
    std::ranges::copy(predict_reflections(other, {RockingCurve(radians(kMosaicity)), 5, 0.04}),
                      std::back_inserter(predictions_));
  }
  /// At 3.67 A and six times the background, which is 1.5.
  void add_ring() {
    painted_.clear();
    for (size_t at = 0; at < background_.size(); ++at) {
      const size_t row = at / 500;
      const Pixels pixel{static_cast<double>(at % 500) + 0.5, static_cast<double>(row % 245) + 0.5};
      const double s = experiment.reciprocal_vector(row < 245 ? 0 : 1, pixel, 0).length();
      background_[at] += 7.5 * std::exp(-square((s - 1 / 3.67) / 0.003) / 2);
    }
  }

  static double counts(const Miller& hkl) {
    return 300 * square(wilson_intensity(SpaceGroup(), hkl));
  }
  PixelMask mask() const override { return {500, 490}; }
  void read(int number, Frame& frame) const override {
    if (number == kLostFrame) throw FrameFault(FrameFault::Kind::missing, "lost");
    ++reads;
    const std::scoped_lock lock(mutex_);
    if (!painted_.contains(number)) paint(number, painted_[number]);
    frame = painted_[number];
  }

  Experiment experiment;
  mutable std::atomic<int> reads = 0;

 private:
  void paint(int number, Frame& frame) const {
    std::vector<double> mean = background_;
    for (const Prediction& p : predictions_) {
      if (!p.frames.contains(number)) continue;
      const double fraction =
          normal_cdf((number - p.z) / p.sigma_z) - normal_cdf((number - 1 - p.z) / p.sigma_z);
      const Pixels at = PartialPredictor(experiment, RockingCurve()).on_frame(p, number).position;
      for (int n = 0; n < 225; ++n) {
        const int x = static_cast<int>(at.x) + n % 15 - 7, y = static_cast<int>(at.y) + n / 15 - 7;
        const double dx = x + 0.5 - at.x, dy = y + 0.5 - at.y;
        const double r2 = square(dx + dy) / 2 / square(1.1) + square(dx - dy) / 2 / square(0.7);
        const double density =
            (0.85 * std::exp(-r2 / 2) + 0.15 / 2.25 * std::exp(-r2 / 4.5)) / (2 * kPi * 0.77);
        if (experiment.detector.panels[0].bounds().contains(x, y)) {
          mean[(y + 245 * p.impact.panel) * 500 + x] += counts(p.hkl) * fraction * density;
        }
      }
    }
    Random random(6, number);
    std::ranges::transform(mean, frame.reset<uint16_t>(500, 490).begin(),
                           [&](double m) { return random.poisson(m); });
  }

  mutable std::mutex mutex_;
  mutable std::map<int, Frame> painted_;
  std::vector<Prediction> predictions_;
  std::vector<double> background_ = std::vector<double>(size_t{500} * 490, 1.5);
};

std::vector<Reflection> integrated(const Experiment& experiment, const ProfileModel& model,
                                   const SweepFrames& frames, const PixelMask& mask,
                                   const IntegrateOptions& options = {}) {
  return integrate(experiment, model, frames, mask, options).lattices.at(0);
}

TEST(Integrate, RecoversPlantedCountsAcrossPanelsAndAMissingFrame) {
  const PlantedSpots source;
  const Experiment& experiment = source.experiment;
  const SweepFrames frames(source, experiment.scan);
  std::vector<Spot> spots = find_spots(experiment, frames, source.mask());
  assign_indices(experiment, spots);
  const ProfileModel model = learn_profile({experiment, spots}, frames, source.mask());
  EXPECT_NEAR(model.curve.width(3, experiment.beam) * model.curve.half_range(0.317),
              radians(PlantedSpots::kMosaicity), radians(0.012));
  const SpotShape shape = model.shapes.at(1, {0, 0});
  EXPECT_NEAR(shape.xy / shape.xx, (1.21 - 0.49) / (1.21 + 0.49), 0.05);

  // Weak, strong, and cut by the scan's end or the missing frame.
  std::array<double, 3> got{}, planted{};
  std::vector<double> deviations;
  for (const Reflection& r : integrated(experiment, model, frames, source.mask())) {
    if (r.failure != Failure::none || r.partiality < 0.5) continue;
    const double truth = PlantedSpots::counts(r.predicted.hkl) * r.partiality;
    const int kind = r.partiality < 0.95 ? 2 : (truth < 60 ? 0 : 1);
    got[kind] += r.profile_fitted.value;
    planted[kind] += truth;
    if (kind == 0) {
      deviations.push_back(std::abs(r.profile_fitted.value - truth) /
                           std::sqrt(r.profile_fitted.variance));
    }
  }
  // The peak's edge cuts the same small fraction from all, which scaling takes up.
  const double strong = got[1] / planted[1];
  EXPECT_NEAR(strong, 0.985, 0.015);
  EXPECT_NEAR(got[0] / planted[0], strong, 0.03);
  EXPECT_NEAR(got[2] / planted[2], strong, 0.03);
  EXPECT_NEAR(kSigmaPerMad * median(deviations), 1, 0.1);
  EXPECT_EQ(frames.warnings().at(0).code, "frames_missing");
}

ProfileModel profile_of(const PlantedSpots& source) {
  const SweepFrames frames(source, source.experiment.scan);
  std::vector<Spot> spots = find_spots(source.experiment, frames, source.mask());
  assign_indices(source.experiment, spots);
  return learn_profile({source.experiment, spots}, frames, source.mask());
}

// Of the weak reflections, from the truth, in standard deviations.
std::vector<double> deviations_of(const std::vector<Reflection>& reflections, double d_min = 0,
                                  double d_max = 1e3) {
  std::vector<double> deviations;
  for (const Reflection& r : reflections) {
    const double truth = PlantedSpots::counts(r.predicted.hkl) * r.partiality;
    if (r.failure != Failure::none || r.partiality < 0.5 || truth > 150 || r.predicted.d < d_min ||
        r.predicted.d > d_max) {
      continue;
    }
    deviations.push_back((r.profile_fitted.value - truth) / std::sqrt(r.profile_fitted.variance));
  }
  return deviations;
}

TEST(Integrate, MeasuresAgainstAnIceRingsShape) {
  PlantedSpots source;
  const ProfileModel model = profile_of(source);
  Experiment experiment = source.experiment;
  const SweepFrames frames(source, experiment.scan);
  EXPECT_TRUE(
      find_powder_rings(experiment, survey_frames(experiment, frames).background, source.mask())
          .rings.empty());
  source.add_ring();
  const PowderRings found =
      find_powder_rings(experiment, survey_frames(experiment, frames).background, source.mask());
  ASSERT_EQ(found.rings.size(), 1);
  EXPECT_NEAR(1 / found.rings[0].s, 3.67, 0.02);
  EXPECT_NEAR(found.rings[0].height, 6, 0.7);
  const auto bias = [&](std::span<const float> ring_background) {
    return median(deviations_of(
        integrated(experiment, model, frames, source.mask(), {.ring_background = ring_background}),
        3.63, 3.71));
  };
  EXPECT_GT(bias({}), 2);
  EXPECT_NEAR(bias(found.ring_background), 0, 0.6);
}

TEST(Integrate, FitsSeveralLatticesJointlyAndNeedsLittleMemory) {
  PlantedSpots source;
  const ProfileModel model = profile_of(source);
  Experiment experiment = source.experiment;
  for (uint64_t seed = 2; seed < 6; ++seed) {
    experiment.other_lattices.push_back(
        {{Random(seed).orientation() * experiment.indexed_crystal().basis}});
    source.add_lattice(experiment.other_lattices.back().crystal);
  }
  const SweepFrames frames(source, experiment.scan);
  const auto count_outliers = [](const std::vector<Reflection>& all) {
    return std::ranges::count_if(deviations_of(all), [](double sigmas) { return sigmas > 4; });
  };
  const std::vector<Reflection> apart = integrated(experiment, model, frames, source.mask());
  EXPECT_LT(4 * count_outliers(apart),
            count_outliers(integrated(source.experiment, model, frames, source.mask())));
  EXPECT_LT(100 * std::ranges::count(apart, Failure::overlapped, &Reflection::failure),
            apart.size());
  source.reads = 0;
  EXPECT_EQ(
      deviations_of(integrated(experiment, model, frames, source.mask(), {.memory = 2'500'000})),
      deviations_of(apart));
  EXPECT_GT(source.reads, 2 * experiment.scan.frames.count());
}

TEST(Integrate, ReadsTheFramesAgainWhereShoeboxesWouldNotFitInMemory) {
  PlantedSpots source;
  const ProfileModel model = profile_of(source);
  const Experiment& experiment = source.experiment;
  const SweepFrames frames(source, experiment.scan);
  const IntegratedFrames roomy = integrate(experiment, model, frames, source.mask());
  EXPECT_FALSE(roomy.is_joint);
  source.reads = 0;
  EXPECT_EQ(
      deviations_of(integrated(experiment, model, frames, source.mask(), {.memory = 2'500'000})),
      deviations_of(roomy.lattices[0]));
  EXPECT_GT(source.reads, 2 * experiment.scan.frames.count());
}

}  // namespace
}  // namespace harker::test
