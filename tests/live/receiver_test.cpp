#include "harker/live/receiver.h"

#include <gtest/gtest.h>

#include "harker/formats/import/images.h"
#include "support/files.h"
#include "support/models.h"
#include "support/stream_samples.h"

namespace harker::test {
namespace {

using namespace cbor;

class LiveReceiver : public testing::Test {
 protected:
  void take(const std::vector<std::string>& messages, const ReceiverOptions& options = {}) {
    if (!receiver) {
      receiver.emplace(folder.path(), options, log_,
                       [this](const auto& one) { series.push_back(one); });
    }
    for (const std::string& one : messages) receiver->take(span_of(one));
  }
  void stop() { receiver.value().close_all("stopped"); }  // NOLINT(*-optional-access)
  bool has_logged(const std::string& text) const {
    return contents(folder / "live.log").find(text) != std::string::npos;
  }

  // Each frame's first pixel, as `harker process` reads the master; -1 for a missing frame.
  std::vector<int> saved(size_t n) const {
    Experiment experiment =
        read_headers({series.at(n)->folder() / kStreamMasterName}).at(0).experiment;
    const auto frames = open_frames(experiment);
    std::vector<int> values;
    for (int number = 1; number <= experiment.scan.frames.last; ++number) {
      try {
        values.push_back(static_cast<int>(pixels_of(*frames, number)[0]));
      } catch (const FrameFault&) {
        values.push_back(-1);
      }
    }
    return values;
  }

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes): a fixture
  TempFolder folder;
  std::vector<std::shared_ptr<LiveSeries>> series;
  std::optional<Receiver> receiver;
  // NOLINTEND(misc-non-private-member-variables-in-classes)

 private:
  EventLog log_{folder / "live.log", {}};
};

TEST_F(LiveReceiver, SavesAMasterWithTheStreamsGeometryAndMask) {
  std::string flags(4UL * kWidth * kHeight, '\0');
  flags[4] = 1;
  flags[11] = '\x80';
  take({start(1, 2, {{"pixel_mask", map({{"threshold_1", picture(70, bytes(flags))}})}}),
        image(1, 1), image(1, 0, picture(69, bytes(ramp(7))))});
  EXPECT_EQ(saved(0), (std::vector{7, 101}));
  Experiment own = series.at(0)->header().experiment;
  Experiment read = read_headers({series[0]->folder() / kStreamMasterName}).at(0).experiment;
  for (const auto& [experiment, mask] :
       {std::pair{own, series[0]->open(own)->mask()}, {read, open_frames(read)->mask()}}) {
    EXPECT_NEAR(experiment.distance(), 120, 1e-9);
    EXPECT_NEAR(experiment.beam_centre().value_or(Pixels()).x, 7.5, 1e-6);
    EXPECT_NEAR(experiment.beam_centre().value_or(Pixels()).y, 2, 1e-6);
    EXPECT_NEAR(degrees(experiment.scan.angle_at(2)), 11, 1e-9);
    EXPECT_EQ(experiment.goniometer.axis.x, 1);
    EXPECT_EQ(std::tuple(mask.usable(0), mask.usable(1), mask.usable(2)),
              std::tuple(true, false, true));
  }
}

TEST_F(LiveReceiver, ARoughShiftLosesNoOtherSeriesAndIsReported) {
  take({image(9, 5), message("end", 9),
        // Out of order, twice, cut, beyond the series and lost; and one after the end.
        start(1, 5), image(1, 1), image(1, 0), image(1, 1), image(1, 2).substr(0, 60), image(1, 77),
        image(1, 4), message("end", 1), start(2, 3), image(1, 3), message("end", 2),
        // No end, and then the same number again from a detector that has restarted.
        start(3, 9), image(3, 0), "nonsense", start(3, 2), image(3, 1), image(3, 0), image(3, 0)});
  stop();
  ASSERT_EQ(series.size(), 3);
  EXPECT_EQ(saved(0), (std::vector{100, 101, -1, 103, 104}));
  EXPECT_EQ(saved(1), std::vector{300});
  EXPECT_EQ(saved(2), (std::vector{300, 301}));
  EXPECT_EQ(series[2]->folder().filename(), "000003_series_3");
  for (const char* text :
       {"series 9 was left out: its start message did not come", "it is cut short",
        "beyond the series", "4 of 5 frames came, 2 out of order, 1 twice",
        "Series 2 ended with no more images", "1 of 9 frames came; the next series began",
        "series 3 was left out: the series had ended"}) {
    EXPECT_TRUE(has_logged(text)) << text;
  }
  EXPECT_EQ(series[0]->warnings().at(0).code, "stream_faults");
  EXPECT_EQ(series[1]->warnings().at(0).code, "frames_missing");
  EXPECT_TRUE(series[2]->warnings().empty());
}

TEST_F(LiveReceiver, CopiesThatDifferGiveTheSameInEitherOrder) {
  const std::string other = image(1, 0, picture(69, compressed(ramp(5), 2)));
  std::string damaged = image(1, 1);
  damaged.replace(damaged.find(bslz4(ramp(101), 2)) + 12, 4, "\xff\xff\xff\xff");
  take({start(1, 3), image(1, 0), other, image(1, 1), damaged, image(1, 2)});
  take({start(1, 3), other, image(1, 0), damaged, image(1, 1), image(1, 2)});
  for (const size_t n : {0, 1}) {
    EXPECT_EQ(saved(n), (std::vector{65535, 101, 102}));
    Experiment experiment = series[n]->header().experiment;
    EXPECT_FAULT(pixels_of(*series[n]->open(experiment), 1), FrameFault, "came twice");
  }
}

TEST_F(LiveReceiver, AFrameThatWasGivenUpAndThenComesMakesTheJobStartAgain) {
  take({start(1, 3000)});
  for (int id = 0; id < 2100; ++id) {
    if (id != 3) take({image(1, id)});
  }
  const auto poll = [] { FAIL() << "it had to wait"; };
  EXPECT_EQ(series.at(0)->await(10, poll).last, 10);
  take({image(1, 3)});
  EXPECT_TRUE(series[0]->was_overtaken(poll));
  EXPECT_FALSE(series[0]->await(10, poll).has_ended);
  EXPECT_FALSE(series[0]->was_overtaken(poll));
  stop();
  EXPECT_EQ(series[0]->await(2500, poll).last, 2100);
  std::vector<int> expected(2100);
  std::iota(expected.begin(), expected.end(), 100);
  EXPECT_EQ(saved(0), expected);
}

TEST_F(LiveReceiver, ImagesAfterALongSilenceBeginAnotherSeries) {
  take({start(1, 4), image(1, 0)}, {.patience = 0});
  receiver.value().tend();  // NOLINT(*-optional-access)
  take({image(1, 1)});
  stop();
  EXPECT_EQ(saved(0), std::vector{100});
  EXPECT_EQ(saved(1), (std::vector{-1, 101}));
}

TEST_F(LiveReceiver, SavesNoFrameOnAFullDiskAndNumbersItsFoldersOn) {
  fs::create_directory(folder / "000041_series_7");
  take({start(1, 2), image(1, 0), image(1, 1)}, {.keep_free = 1e9});
  stop();
  EXPECT_EQ(series.at(0)->newest(), 0);
  EXPECT_TRUE(has_logged("the disk is full (--keep-free). (2 times)"));
  EXPECT_TRUE(has_logged("000042_series_1: 0 of 2 frames came"));
}

}  // namespace
}  // namespace harker::test
