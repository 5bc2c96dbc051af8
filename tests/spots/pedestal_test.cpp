#include <gtest/gtest.h>

#include "harker/spots/survey.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(Survey, FindsAPedestalFromDimAndBrightTiles) {
  Experiment e = make_experiment({.frames = 2});
  e.detector.panels[0].gain_is_known = false;
  const PaintedFrames frames(1000, 1000, [](int, int x, int, Random& random) {
    return 300 + 4 * random.poisson(20 + x / 10.0);
  });
  const Survey survey = survey_frames(e, SweepFrames(frames, e.scan), false);
  EXPECT_NEAR(survey.estimated_pedestal.value_or(0), 300, 15);
  EXPECT_NEAR(e.detector.panels[0].gain, 4, 0.2);
}

TEST(Survey, TheGainStaysSoundWhereTheBackgroundLiesAtThePedestal) {
  for (const double pedestal : {40.0, 42.0, 43.0}) {
    Experiment e = make_experiment({.frames = 4});
    e.detector.panels[0].gain_is_known = false;
    e.detector.panels[0].pedestal = pedestal;
    const PaintedFrames frames(1000, 1000, [](int, int x, int, Random& random) {
      return std::lround(40 + 2 * random.poisson(0.2 + x / 400.0) + 2 * random.normal());
    });
    survey_frames(e, SweepFrames(frames, e.scan), false);
    EXPECT_NEAR(e.detector.panels[0].gain, 2, 0.4) << pedestal;
  }
}

}  // namespace
}  // namespace harker::test
