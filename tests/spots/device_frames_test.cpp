// The kernels that read frames: unpacking, the threshold and the slices of integration.
#include <gtest/gtest.h>

#include <deque>

#include "harker/formats/codecs/chunk_codecs.h"
#include "harker/formats/codecs/device_chunk.h"
#include "harker/integrate/device_slices.h"
#include "harker/integrate/slice_reader.h"
#include "harker/spots/device_threshold.h"
#include "support/devices.h"
#include "support/models.h"

namespace harker::test {
namespace {

// What the device makes of a chunk; empty if it declines it or finds it damaged.
Bytes unpacked_by(DeviceFrame& frame, const Bytes& chunk, const PixelStorage& storage, int width) {
  const auto stored = frame.stored.write(chunk.size());
  std::ranges::copy(chunk, stored.begin());
  if (!unpack_on_device(stored, storage, width, 1, frame) || frame.is_damaged()) return {};
  return frame.queue.download(frame.pixels);
}

Bytes unpacked_on_cpu(const Bytes& chunk, const PixelStorage& storage, int width) {
  Frame frame;
  const auto out = storage.prepare(frame, width, 1);
  if (!decode_chunk(ChunkCodec::bitshuffle_lz4, chunk, storage.size, out)) return {};
  storage.finish(out);
  return {out.data(), out.data() + width * std::max<size_t>(storage.size, 2)};
}

// Runs of zeros, of short patterns, of counts and of noise, which give LZ4 all its kinds of work.
Bytes varied_chunk(size_t element_size, int width, Random& random) {
  Bytes elements(element_size * width);
  for (size_t i = 0; i < elements.size(); ++i) {
    const std::array kinds{i % element_size == 0 ? 1.0 * random.poisson(0.5) : 0, 0.0,
                           random.uniform(0, 256), 37.0 * static_cast<double>(i % 7)};
    elements[i] = static_cast<uint8_t>(kinds.at(i / 5000 % 4));
  }
  return encode_bitshuffle_lz4(elements, element_size);
}

TEST(DeviceFrames, UnpackAsTheCpuDoes) {
  for_each_device([](const Device& device) {
    DeviceFrame frame(device);
    Random random(1);
    for (const PixelStorage storage : {PixelStorage{1}, {1, true}, {2}, {2, true}, {4}}) {
      for (const int width : {8, 8192, 21003}) {
        const Bytes chunk = varied_chunk(storage.size, width, random);
        const Bytes found = unpacked_by(frame, chunk, storage, width);
        EXPECT_TRUE(!found.empty() && found == unpacked_on_cpu(chunk, storage, width))
            << storage.size << " bytes, " << width << " pixels";
      }
    }
    EXPECT_EQ(launches(device, "unpack_blocks"), 15);
  });
}

TEST(DeviceFrames, DamageIsFoundOrReadAsTheCpuReadsIt) {
  for_each_device([](const Device& device) {
    DeviceFrame frame(device);
    Random random(2);
    const Bytes sound = varied_chunk(2, 5003, random);
    int refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      Bytes chunk = sound;
      const auto at = static_cast<size_t>(random.uniform() * static_cast<double>(chunk.size()));
      chunk[at] = trial % 2 == 0 ? 255 : static_cast<uint8_t>(random.uniform(0, 256));
      if (trial % 10 == 0) chunk.resize(at);
      const Bytes found = unpacked_by(frame, chunk, {2}, 5003);
      refused += found.empty() ? 1 : 0;
      EXPECT_TRUE(found.empty() || found == unpacked_on_cpu(chunk, {2}, 5003)) << trial;
    }
    EXPECT_GT(refused, 60);
    EXPECT_GT(launches(device, "unpack_blocks"), 200);
  });
}

// With spikes of every height, and markers.
PaintedFrames spiky_frames(int width, int height, double background, uint32_t gain,
                           uint32_t pedestal, bool is_wide) {
  const auto paint = [=](int, int, int, Random& random) {
    const double luck = random.uniform();
    const double spike = luck < 0.01 ? std::exp(random.uniform(0, is_wide ? 16 : 7)) : 0;
    const uint32_t counts = pedestal + gain * random.poisson(background + spike);
    return luck > 0.995 ? UINT32_MAX : std::min(counts, is_wide ? counts : 65000);
  };
  return {width, height, paint, is_wide};
}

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

// A root or a quotient may be a few units of the last place off where a device's are not exact.
void expect_same(const Slice& found, const Slice& expected) {
  EXPECT_EQ(found.is_overloaded, expected.is_overloaded);
  EXPECT_EQ(found.background.count, expected.background.count);
  EXPECT_EQ(found.background.sum, expected.background.sum);
  for (int n = 0; n < expected.size(); ++n) {
    EXPECT_EQ(found.quanta()[n], expected.quanta()[n]);
    EXPECT_NEAR(found.expected()[n], expected.expected()[n], 1e-6 * expected.expected()[n]);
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
  model.shapes = ShapeField(experiment, rays, 1.3);
  const PartialCutter cutter(experiment, model.curve);
  std::deque<std::vector<float>> values;
  const auto place_into = [&](std::vector<Slice>& slices) {
    std::vector<PlacedSlice> placed;
    for (size_t i = 0; i < slices.size(); ++i) {
      const Footprint footprint = model.footprint(predictions[i], {0, 0});
      slices[i] = {.room = footprint.room(),
                   .values = values.emplace_back(2 * footprint.room()).data()};
      const auto one = place_slice(experiment.detector, footprint,
                                   cutter.on_frame(predictions[i], 2), predictions[i], slices[i]);
      if (one) placed.push_back(*one);
    }
    return placed;
  };
  const PaintedFrames source = spiky_frames(1000, 1000, 4, 2, 10, false);
  const SweepFrames frames(source, experiment.scan);
  PixelMask mask = source.mask();
  mask.exclude(Rectangle{300, 0, 320, 1000});
  std::vector<Slice> expected(predictions.size());
  const std::vector<PlacedSlice> on_cpu = place_into(expected);
  SliceReader reader;
  FrameBand band;
  band.open(source, 2, reader.arrange(on_cpu));
  reader.read(experiment.detector, MaskRuns(mask), {}, band);
  EXPECT_GT(std::ranges::count_if(expected, &Slice::is_overloaded), 20);

  for_each_device([&](const Device& device) {
    std::vector<Slice> found(predictions.size());
    const std::vector<PlacedSlice> placed = place_into(found);
    DeviceSlices slices(device, experiment.detector, model, mask, 100);
    for (int repeat = 0; repeat < 2; ++repeat) {
      ASSERT_TRUE(slices.read(frames, 2, [&] { return std::span(placed); }));
      for (size_t i = 0; i < found.size() && !HasFailure(); ++i) expect_same(found[i], expected[i]);
    }
    EXPECT_EQ(launches(device, "claim_peaks"), 2);
    EXPECT_EQ(launches(device, "take_peaks"), 2);
    EXPECT_EQ(launches(device, "take_backgrounds"), 3);  // the first overflowed
  });
}

}  // namespace
}  // namespace harker::test
