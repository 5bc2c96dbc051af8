#include "harker/spots/device_threshold.h"

#include <gtest/gtest.h>

#include "support/devices.h"
#include "support/spiky_frames.h"

namespace harker::test {
namespace {

void expect_cpu_pixels(const Device& device, const FrameSource& source, const Detector& detector,
                       size_t capacity) {
  PixelMask mask = source.mask();
  mask.exclude(Rectangle{60, 0, 66, 90});
  const SweepFrames frames(source, {{1, 4}, 0, 1, {{3, 3}}});
  DeviceThreshold threshold(device, detector, mask, {2.5, 4, 1}, capacity);
  std::vector<int> received;
  threshold.run(frames, {1, 4}, [&](int number, const auto& strong) {
    received.push_back(number);
    Frame frame;
    source.read(number, frame);
    for (size_t p = 0; p < detector.panels.size(); ++p) {
      const Panel& panel = detector.panels[p];
      EXPECT_GT(strong[p].size(), 5);
      EXPECT_EQ(strong[p],
                find_strong_pixels(frame, mask, panel, {2.5, 4, static_cast<float>(panel.gain)}));
    }
  });
  EXPECT_EQ(received, (std::vector{1, 2, 4}));
}

TEST(DeviceFrames, StrongPixelsAreTheCpus) {
  for_each_device([](const Device& device) {
    for (const auto& [background, gain, pedestal, is_wide] : {std::tuple{0.02, 1, 0, false},
                                                              {3, 16, 0, false},
                                                              {90, 3, 40, false},
                                                              {3e5, 1, 0, true}}) {
      SCOPED_TRACE(background);
      const Panel panel{.width = 150,
                        .height = 49,
                        .frame_x = 7,
                        .trusted_max = is_wide ? 2e9 : 60000,
                        .gain = 1.0 * gain,
                        .pedestal = 1.0 * pedestal};
      Panel lower = panel;
      lower.frame_y = 49;
      lower.gain *= 0.7;
      expect_cpu_pixels(device, spiky_frames(157, 98, background, gain, pedestal, is_wide),
                        {{panel, lower}}, 10000);
    }
    EXPECT_EQ(launches(device, "threshold_tiles"), 4 * 3);
  });
}

TEST(DeviceFrames, AnOverflowOfStrongPixelsLosesNone) {
  for_each_device([](const Device& device) {
    expect_cpu_pixels(device, spiky_frames(157, 98, 1, 1, 0, false),
                      {{{.width = 157, .height = 98}}}, 3);
    // Once more for each of the two frames in flight.
    EXPECT_EQ(launches(device, "threshold_tiles"), 3 + 2);
  });
}

}  // namespace
}  // namespace harker::test
