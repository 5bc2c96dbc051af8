#include <gtest/gtest.h>

#include "harker/spots/find_spots.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(SharpSpots, AreKeptWhereZingersAreNot) {
  const Experiment e = make_experiment({.frames = 1});
  // On a grid of 50 pixels, the upper half has peaks that light their neighbours, and the lower
  // half single pixels.
  const PaintedFrames frames(1000, 1000, [](int, int x, int y, Random& random) {
    const int steps = std::abs(x % 50 - 25) + std::abs(y % 50 - 25);
    return random.poisson(steps == 0 ? 3000 : (steps == 1 && y < 500 ? 40 : 2));
  });
  const auto spots =
      find_spots(e, SweepFrames(frames, e.scan), frames.mask(), {.keeps_sharp_spots = true});
  EXPECT_EQ(std::ranges::count_if(spots, [](const Spot& s) { return s.intensity > 1000; }), 200);
  EXPECT_TRUE(std::ranges::none_of(
      spots, [](const Spot& s) { return s.intensity > 1000 && s.centroid.y > 500; }));
}

}  // namespace
}  // namespace harker::test
