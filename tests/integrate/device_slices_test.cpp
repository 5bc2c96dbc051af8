#include "harker/integrate/device_slices.h"

#include <gtest/gtest.h>

#include <deque>

#include "harker/integrate/slice_reader.h"
#include "support/devices.h"
#include "support/spiky_frames.h"

namespace harker::test {
namespace {

// A root or a quotient may be a few units of the last place off where a device's are not exact.
void expect_same_slice(const ShoeboxSlice& found, const ShoeboxSlice& expected) {
  EXPECT_EQ(found.is_overloaded, expected.is_overloaded);
  EXPECT_EQ(found.background.count, expected.background.count);
  EXPECT_EQ(found.background.sum, expected.background.sum);
  for (int n = 0; n < expected.size(); ++n) {
    EXPECT_EQ(found.counts()[n], expected.counts()[n]);
    EXPECT_NEAR(found.profile()[n], expected.profile()[n], 1e-6 * expected.profile()[n]);
  }
}

TEST(DeviceFrames, SlicesAreTheCpusAmongOverlapsMasksOverloadsAndOutliers) {
  Experiment experiment = make_experiment({{70, 80, 130, 90, 100, 90}, "P1", 3, 1, 3});
  Panel& panel = experiment.detector.panels[0];
  panel.gain = 2;
  panel.pedestal = 10;
  ProfileModel model{RockingCurve(radians(0.3))};
  const auto predictions = predict_reflections(experiment, {model.curve});
  const std::vector rays{predictions.front().s1, predictions.back().s1, predictions[99].s1};
  model.shapes = SpotShapeModel(experiment, rays, 1.3);
  const PartialPredictor predictor(experiment, model.curve);
  std::deque<std::vector<float>> values;
  const auto place_into = [&](std::vector<ShoeboxSlice>& slices) {
    std::vector<PlacedSlice> placed;
    for (size_t i = 0; i < slices.size(); ++i) {
      const PeakRegion peak_region = model.peak_region(predictions[i], {0, 0});
      slices[i] = {.capacity = peak_region.capacity(),
                   .values = values.emplace_back(2 * peak_region.capacity()).data()};
      const auto one =
          place_slice(experiment.detector, peak_region, predictor.on_frame(predictions[i], 2),
                      predictions[i], slices[i]);
      if (one) placed.push_back(*one);
    }
    return placed;
  };
  const PaintedFrames source = spiky_frames(1000, 1000, 4, 2, 10, false);
  const SweepFrames frames(source, experiment.scan);
  PixelMask mask = source.mask();
  mask.exclude(Rectangle{300, 0, 320, 1000});
  std::vector<ShoeboxSlice> expected(predictions.size());
  const std::vector<PlacedSlice> on_cpu = place_into(expected);
  SliceReader reader;
  FrameBand band;
  band.open(source, 2, reader.arrange(on_cpu));
  reader.read(experiment.detector, MaskRuns(mask), {}, band);
  EXPECT_GT(std::ranges::count_if(expected, &ShoeboxSlice::is_overloaded), 20);

  for_each_device([&](const Device& device) {
    std::vector<ShoeboxSlice> found(predictions.size());
    const std::vector<PlacedSlice> placed = place_into(found);
    DeviceSlices slices(device, experiment.detector, model, mask, 100);
    for (int repeat = 0; repeat < 2; ++repeat) {
      ASSERT_EQ(slices.read(frames, 2, [&] { return std::span(placed); }),
                DeviceSlices::Outcome::read);
      for (size_t i = 0; i < found.size() && !HasFailure(); ++i) {
        expect_same_slice(found[i], expected[i]);
      }
    }
    EXPECT_EQ(launches(device, "claim_peaks"), 2);
    EXPECT_EQ(launches(device, "take_peaks"), 2);
    EXPECT_EQ(launches(device, "take_backgrounds"), 3);  // the first overflowed
  });
}

}  // namespace
}  // namespace harker::test
