// Whole runs on a device, sound and failing.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/pipeline/jobs.h"
#include "harker/pipeline/simulate_command.h"
#include "support/devices.h"
#include "support/files.h"

namespace harker::test {
namespace {

class DeviceProcess : public testing::Test {
 protected:
  // Two frames' chunks are spoilt within their blocks, where only unpacking finds it.
  void SetUp() override {
    const SimulationOptions sweep{.cell = {40, 40, 30, 90, 90, 90},
                                  .d_min = 2.4,
                                  .pixels = 320,
                                  .frames = 40,
                                  .width = 1,
                                  .photons = 400};
    run_simulate(sweep, SimulatedFormat::nxmx, path("sim"));
    for (const auto& file : fs::directory_iterator(path("sim"))) {
      if (file.path().filename().string().find("data") == std::string::npos) continue;
      std::string bytes = contents(file);
      for (const size_t at : {bytes.size() / 3, bytes.size() / 2}) {
        bytes.replace(at, 40, 40, '\xff');
      }
      write_whole(file, bytes);
    }
    on_cpu_ = process("cpu", std::nullopt);
    ASSERT_EQ(count(on_cpu_, "frames_unreadable"), 1);
  }

  fs::path path(const std::string& name) const { return folder_ / name; }
  Report process(const std::string& output, const std::optional<Device>& device,
                 DeviceRequest::Kind kind = DeviceRequest::Kind::cpu) const {
    return run_process(
        {.inputs = {path("sim")}, .output = path(output), .device = {kind}, .open_device = device});
  }
  static size_t count(const Report& report, const std::string& code) {
    return std::ranges::count(report.warnings, code, &Warning::code);
  }

  void expect_cpu_result(const Report& report, const std::string& output) const {
    ASSERT_TRUE(report.crystal && on_cpu_.crystal);
    EXPECT_EQ(report.crystal.value_or(CrystalReport()).group.name(),
              on_cpu_.crystal.value_or(CrystalReport()).group.name());
    EXPECT_EQ(report.sweeps[0].spots, on_cpu_.sweeps[0].spots);
    EXPECT_EQ(count(report, "frames_unreadable"), 1);
    const auto found = merged_intensities(path(output) / "merged.mtz");
    const auto expected = merged_intensities(path("cpu/merged.mtz"));
    ASSERT_EQ(found.size(), expected.size());
    Correlation cc;
    for (const auto& [hkl, value] : found) cc.add(value, expected.at(hkl));
    EXPECT_GT(cc.value(), 0.999999);
  }

 private:
  TempFolder folder_;
  Report on_cpu_;
};

TEST_F(DeviceProcess, GivesTheCpusResultAndTheSameBytesTwice) {
  for_each_device([&](const Device& device) {
    const Report report = process("first", device);
    expect_cpu_result(report, "first");
    EXPECT_EQ(count(report, "device_failed"), 0);
    EXPECT_GE(launches(device, "unpack_blocks"), 2 * 38);
    EXPECT_GE(launches(device, "threshold_tiles"), 38);
    EXPECT_GE(launches(device, "take_peaks"), 38);

    const std::string arguments = "process sim -o second -j 3 --device " + device.info().label();
    const Outcome outcome = run_harker(path(""), arguments);
    EXPECT_NE(outcome.out.find(device.info().label()), std::string::npos) << outcome.err;
    EXPECT_TRUE(contents(path("first/unmerged.mtz")) == contents(path("second/unmerged.mtz")));
    const auto json = nlohmann::json::parse(contents(path("second/report.json")));
    for (const char* step : {"spots", "index", "integrate"}) {
      EXPECT_EQ(json["devices"][step], name_of(device.info().backend));
    }
    EXPECT_EQ(json["devices"]["scale"], "cpu");
    EXPECT_EQ(json["device"]["name"], device.info().name);
  });
}

TEST_F(DeviceProcess, AutoRefusesADeviceThatGivesWrongNumbersAndTheRunIsRight) {
  for_each_device([&](const Device& device) {
    const OwnCache cache;
    device.disable_kernel("threshold_tiles");
    // Named, the device is believed, and finds no spots.
    EXPECT_TRUE(process("named", device).failure);
    for (const bool is_remembered : {false, true}) {
      const size_t before = launches(device, "unpack_blocks");
      const Report report = process("auto", device, DeviceRequest::Kind::automatic);
      EXPECT_EQ(count(report, "device_refused"), 1);
      EXPECT_TRUE(contents(path("auto/unmerged.mtz")) == contents(path("cpu/unmerged.mtz")));
      for (const auto& [step, place] : report.devices) EXPECT_EQ(place, "cpu") << step;
      EXPECT_EQ(launches(device, "unpack_blocks") == before, is_remembered);
    }
  });
}

TEST_F(DeviceProcess, AFailureAtAnyPointGivesOneWarningAndLosesNothing) {
  for_each_device([&](const Device& first) {
    std::set<std::string> steps;
    for (int64_t operations = 0;; operations = operations * 3 / 2 + 29) {
      SCOPED_TRACE(operations);
      const Device device = reopened(first);
      device.fail_after(operations);
      const Report report = process("out", device);
      expect_cpu_result(report, "out");
      if (count(report, "device_failed") == 0 || HasFailure()) break;
      EXPECT_EQ(count(report, "device_failed"), 1);
      EXPECT_EQ(report.devices.at("integrate"), "cpu");
      steps.insert(report.devices.at("spots"));
    }
    EXPECT_EQ(steps.size(), 2);  // it failed both while it found spots, and later
  });
}

TEST_F(DeviceProcess, RunningOutOfMemoryGivesOneWarningAndLosesNothing) {
  for_each_device([&](const Device& first) {
    // Too little for the mask, for all the frames in flight, and for the indexer's cube.
    for (const size_t bytes : {10'000, 600'000, 3'500'000}) {
      const Device device = reopened(first);
      device.limit_memory(bytes);
      Report report;
      with_threads(2, [&] { report = process("out", device); });
      expect_cpu_result(report, "out");
      ASSERT_EQ(count(report, "device_failed"), 1);
      EXPECT_NE(report.warnings.back().message.find("out of device memory"), std::string::npos);
      EXPECT_EQ(report.devices.at("spots") == "cpu", bytes < 1'000'000);
      // The steps after the one that did not fit are still offered to the device.
      EXPECT_EQ(launches(device, "predict_columns") > 0, bytes > 10'000);
    }
  });
}

}  // namespace
}  // namespace harker::test
