#include <gtest/gtest.h>

#include <set>

#include "harker/spots/find_spots.h"
#include "harker/spots/spot_joiner.h"
#include "harker/spots/survey.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

std::vector<StrongPixel> by_brute_force(const Frame& frame, const PixelMask& mask,
                                        const Panel& panel, const ThresholdRule& rule) {
  const auto value = [&](int x, int y) -> std::optional<int64_t> {
    const size_t at = (y + panel.frame_y) * frame.width() + x + panel.frame_x;
    if (!panel.bounds().contains(x, y) || !mask.usable(at) || frame[at] > panel.trusted_max) {
      return std::nullopt;
    }
    return std::clamp<int64_t>(frame[at] - static_cast<int64_t>(panel.pedestal), 0,
                               kLargestThresholdValue);
  };
  std::vector<StrongPixel> strong;
  for (int y = 0; y < panel.height; ++y) {
    for (int x = 0; x < panel.width; ++x) {
      int64_t count = 0, sum = 0, squares = 0;
      for (int n = 0; n < 49; ++n) {
        const auto v = value(x + n % 7 - 3, y + n / 7 - 3);
        count += v ? 1 : 0;
        sum += v.value_or(0);
        squares += square(v.value_or(0));
      }
      if (const auto own = value(x, y);
          own && stands_out(rule, *own, count, sum) && is_dispersed(rule, count, sum, squares)) {
        strong.push_back(
            {static_cast<uint16_t>(x), static_cast<uint16_t>(y), static_cast<uint32_t>(*own)});
      }
    }
  }
  return strong;
}

TEST(Threshold, MatchesBruteForceOnEveryInstructionSet) {
  struct Case {
    double background;
    uint32_t gain, pedestal;
    bool is_wide;
  };
  for (const Case c : {Case{0.02, 1, 0, false},
                       {0.7, 1, 0, true},
                       {20, 1, 0, false},
                       {3, 16, 0, false},
                       {900, 3, 40, false},
                       {300, 200, 0, true},
                       {3e5, 1, 0, true}}) {
    SCOPED_TRACE(c.background);
    const PaintedFrames source(
        157, 90,
        [&](int, int, int, Random& random) {
          const double luck = random.uniform();
          const double spike = luck < 0.01 ? std::exp(random.uniform(0, c.is_wide ? 16 : 7)) : 0;
          const uint32_t counts = c.pedestal + c.gain * random.poisson(c.background + spike);
          return luck > 0.995 ? UINT32_MAX : std::min(counts, c.is_wide ? counts : 65000);
        },
        c.is_wide);
    Frame frame;
    source.read(1, frame);
    PixelMask mask = source.mask();
    mask.exclude(Rectangle{60, 0, 66, 90});
    const Panel panel{.width = 150,
                      .height = 80,
                      .frame_x = 7,
                      .frame_y = 10,
                      .trusted_max = c.is_wide ? 2e9 : 60000,
                      .pedestal = 1.0 * c.pedestal};
    for (const ThresholdRule rule : {ThresholdRule{3, 6, static_cast<float>(c.gain)},
                                     {2, 1, 0.3F * static_cast<float>(c.gain)}}) {
      const auto expected = by_brute_force(frame, mask, panel, rule);
      EXPECT_GT(expected.size(), 10);
      for_each_instruction_set(
          [&] { EXPECT_EQ(find_strong_pixels(frame, mask, panel, rule), expected); });
    }
  }
}

TEST(Threshold, FindsTheSameInABandOfRowsUnderAChangingBackground) {
  const PaintedFrames painted(301, 200, [](int, int, int y, Random& random) {
    const double background = y / 50 % 2 == 0 ? 2 : 5000;
    return random.poisson(background + (random.uniform() < 0.01 ? 3000 : 0));
  });
  Frame frame;
  painted.read(1, frame);
  const PixelMask mask = painted.mask();
  const Panel panel{.width = 290, .height = 190, .frame_x = 5, .frame_y = 7, .trusted_max = 60000};
  const ThresholdRule rule{3, 6, 1};
  const auto expected = by_brute_force(frame, mask, panel, rule);
  EXPECT_GT(expected.size(), 100);

  struct RowByRow : FrameSource {
    struct Rows : PixelStream {
      Shape shape() const override { return {301, 200, false, 301}; }
      size_t next(uint8_t* pixels) override {
        for (size_t x = 0; x < 301; ++x) {
          reinterpret_cast<uint16_t*>(pixels)[x] = static_cast<uint16_t>((*whole)[done++]);
        }
        return 301 * sizeof(uint16_t);
      }
      const Frame* whole = nullptr;
      size_t done = 0;
    };
    PixelMask mask() const override { return {301, 200}; }
    void read(int /*number*/, Frame& /*frame*/) const override { ADD_FAILURE(); }
    std::unique_ptr<PixelStream> stream(int /*number*/,
                                        std::vector<uint8_t>& /*scratch*/) const override {
      auto rows = std::make_unique<Rows>();
      rows->whole = whole;
      return rows;
    }
    const Frame* whole = nullptr;
  } source;
  source.whole = &frame;
  for_each_instruction_set([&] {
    FrameBand band;
    band.open(source, 1, kThresholdDepth);
    EXPECT_EQ(find_strong_pixels(band, mask, panel, rule), expected);
  });
}

TEST(SpotJoiner, JoinsAcrossFramesOnlyWhatTouches) {
  SpotJoiner joiner(0, 2, 100);
  std::vector<Spot> spots;
  // Two arms that a later frame unites, a lone pixel, and a pair that touches the arms at a corner.
  joiner.add_frame(0, Patches({{1, 1, 10}, {3, 1, 10}, {9, 9, 50}}), spots);
  joiner.add_frame(1, Patches({{1, 1, 20}, {2, 1, 40}, {3, 1, 20}, {4, 2, 5}, {4, 3, 5}}), spots);
  EXPECT_TRUE(spots.empty());
  joiner.add_frame(2, {}, spots);
  ASSERT_EQ(spots.size(), 2);
  EXPECT_EQ(spots[0].intensity, 100);
  EXPECT_DOUBLE_EQ(spots[0].centroid.x, 2.5);
  EXPECT_DOUBLE_EQ(spots[0].z, 1.3);
  EXPECT_EQ(spots[0].box.z1, 2);
  EXPECT_DOUBLE_EQ(spots[1].centroid.y, 3);
}

Experiment small_experiment(int frames) {
  Experiment experiment = make_experiment({.frames = frames});
  Panel& panel = experiment.detector.panels[0];
  panel.width = panel.height = 300;
  panel.origin = {-15, 15, -60};
  return experiment;
}

TEST(FindSpots, FindsPlantedSpotsAndNothingInNoise) {
  const std::vector<Vec3> planted{{40.3, 50.8, 3.2}, {200.5, 120.1, 6.5}};
  const PaintedFrames source(300, 300, [&](int number, int x, int y, Random& random) {
    double mean = 2;
    for (const Vec3& at : planted) {
      mean += 300 * std::exp(-(Vec3{x + 0.5, y + 0.5, number - 0.5} - at).length_squared());
    }
    return random.poisson(mean);
  });
  const Experiment experiment = small_experiment(10);
  const auto spots = find_spots(experiment, SweepFrames(source, experiment.scan), source.mask());
  ASSERT_EQ(spots.size(), 2);
  for (size_t i = 0; i < 2; ++i) {
    EXPECT_LT((Vec3{spots[i].centroid.x, spots[i].centroid.y, spots[i].z} - planted[i]).length(),
              0.15);
  }
}

TEST(Survey, EstimatesTheGainOnASlopingBackground) {
  const PaintedFrames source(
      300, 300, [](int, int x, int, Random& random) { return 7 * random.poisson(1 + x / 10.0); });
  Experiment experiment = small_experiment(4);
  experiment.detector.panels[0].gain_is_known = false;
  survey_frames(experiment, SweepFrames(source, experiment.scan));
  EXPECT_NEAR(experiment.detector.panels[0].gain, 7, 0.25);
}

TEST(Survey, MasksShadowsAndMarkersButLittleElse) {
  const auto is_shadowed = [](int x, int y) {
    return std::hypot(x - 150, y - 150) < 20 || (x > 150 && std::abs(y - 150) < 6);
  };
  const PaintedFrames source(300, 300, [&](int, int x, int y, Random& random) {
    const double ring = std::abs(std::hypot(x - 150, y - 150) - 100) < 2 ? 8 : 0;
    return x == 30 ? 65535 : random.poisson(is_shadowed(x, y) ? 0.02 : 1 + ring);
  });
  Experiment experiment = small_experiment(30);
  const Survey survey = survey_frames(experiment, SweepFrames(source, experiment.scan));
  int missed = 0, wasted = 0;
  for (int i = 0; i < 300 * 300; ++i) {
    const bool is_bad = is_shadowed(i % 300, i / 300) || i % 300 == 30;
    missed += static_cast<int>(is_bad && survey.mask.usable(i));
    wasted += static_cast<int>(!is_bad && !survey.mask.usable(i));
  }
  EXPECT_EQ(missed, 0);
  EXPECT_LT(wasted, 1000);  // a rim of two or three pixels
}

TEST(Survey, MasksHotPixelsButNoReflection) {
  // A warm pixel, one that flickers, a cluster, and a strong spot on three frames.
  const std::set<std::pair<int, int>> hot{{20, 20}, {50, 90}, {100, 7}, {101, 7}, {100, 8}};
  const PaintedFrames source(300, 300, [&](int number, int x, int y, Random& random) {
    const bool is_lit = hot.contains({x, y}) && (x != 50 || number % 5 < 3);
    const double spot =
        std::abs(number - 30) < 2 ? 5000 * std::exp(-2.0 * (square(x - 200) + square(y - 200))) : 0;
    return random.poisson(1 + spot + (is_lit ? 3 * std::max(x - 17, 3) : 0));
  });
  Experiment experiment = small_experiment(60);
  const Survey survey = survey_frames(experiment, SweepFrames(source, experiment.scan));
  EXPECT_EQ(survey.hot_pixels, hot.size());
  for (const auto& [x, y] : hot) EXPECT_FALSE(survey.mask.usable(y * 300 + x)) << x;
}

TEST(Survey, RefusesADetectorLargerThanItsFrames) {
  const PaintedFrames source(200, 300, [](int, int, int, Random&) { return 0; });
  Experiment experiment = small_experiment(2);
  EXPECT_FAULT(survey_frames(experiment, SweepFrames(source, experiment.scan)), InputError,
               "200 x 300");
}

}  // namespace
}  // namespace harker::test
