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

}  // namespace
}  // namespace harker::test
