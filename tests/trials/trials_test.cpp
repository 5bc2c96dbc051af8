#include <gtest/gtest.h>

#include <fstream>
#include <regex>
#include <thread>

#include "harker/device/accelerator.h"
#include "harker/neighbors/neighbors_trial.h"
#include "harker/pme/pme_trial.h"
#include "harker/trials/step_trials.h"
#include "support/devices.h"
#include "support/files.h"

namespace harker::test {
namespace {

std::vector<KernelTrial> all_trials() {
  std::vector<KernelTrial> trials(step_trials().begin(), step_trials().end());
  trials.insert(trials.end(), {neighbors_trial(), pme_trial()});
  return trials;
}

// Says what is wrong with the device's results on the small input, if anything.
std::string fault_in(const KernelTrial& trial, const Device& device) {
  Accelerator accelerator(device);
  const std::vector<double> found = trial.prepare(&accelerator, TrialSize::small)(),
                            expected = trial.prepare(nullptr, TrialSize::small)();
  EXPECT_GE(expected.size(), 32) << trial.step;
  if (accelerator.places()[trial.step] != name_of(device.info().backend)) {
    return "it ran on the CPU. " + accelerator.failure();
  }
  return first_difference(found, expected, trial.tolerance).value_or("");
}

TEST(DeviceTrials, ASoundDevicePassesThemAndTheyLaunchEveryKernel) {
  const std::regex definition(R"(HK_KERNEL void (\w+))");
  for_each_device([&](const Device& device) {
    for (const KernelTrial& trial : all_trials()) {
      EXPECT_EQ(fault_in(trial, device), "") << trial.step;
    }
    for (const KernelTrial& trial : all_trials()) {
      for (const Program* program : trial.programs) {
        const std::string source = program->opencl_source;
        for (std::sregex_iterator at(source.begin(), source.end(), definition), end; at != end;
             ++at) {
          EXPECT_GT(launches(device, at->str(1)), 0) << at->str(1);
        }
      }
    }
  });
}

TEST(DeviceTrials, ADeviceWithoutDoublesPassesThoseThatUseThem) {
  for_each_device_without_doubles([](const Device& device) {
    for (const KernelTrial& trial : all_trials()) {
      const auto has_doubles = [](const Program* p) { return *p->preprocessed_source != 0; };
      if (std::ranges::none_of(trial.programs, has_doubles)) continue;
      EXPECT_EQ(fault_in(trial, device), "") << trial.step;
    }
  });
}

TEST(DeviceTrials, WorkThatDoesNotFitShrinksAndStaysOnTheDevice) {
  const std::map<std::string, const char*> kernels{
      {"predict", "predict_columns"}, {"density", "gather_density"}, {"rotation", "sum_degrees"}};
  for_each_device([&](const Device& first) {
    for (const KernelTrial& trial : step_trials()) {
      if (!kernels.contains(trial.step)) continue;
      size_t parts = 0;
      for (size_t bytes = 1 << 20; parts < 2 && !HasFailure(); bytes = bytes * 3 / 4) {
        first.limit_memory(bytes);
        Accelerator accelerator(first);
        const size_t before = launches(first, kernels.at(trial.step));
        const auto found = trial.prepare(&accelerator, TrialSize::small)();
        parts = launches(first, kernels.at(trial.step)) - before;
        EXPECT_FALSE(
            first_difference(found, trial.prepare(nullptr, TrialSize::small)(), trial.tolerance));
        EXPECT_TRUE(accelerator.takes(trial.step));
        ASSERT_GT(parts, 0) << trial.step << " in " << bytes << " bytes";
      }
    }
  });
}

TEST(DeviceTrials, OneThatFailsRetiresTheDeviceUnlessItLackedMemory) {
  for_each_device([](const Device& device) {
    const OwnCache cache;
    const auto takes_another_after = [&](const std::function<void()>& fail) {
      const auto trial = [](const std::string& step, const std::function<void()>& work) {
        const auto prepare = [=](Accelerator* accelerator, TrialSize) {
          return [=] {
            attempt(accelerator, step, [&](const Device&) {
              work();
              return true;
            });
            return std::vector{1.0};
          };
        };
        return KernelTrial{step, {}, 0, prepare};
      };
      Accelerator accelerator(device, false);
      accelerator.vet(std::vector{trial("sound", [] {}), trial("failing", fail)});
      EXPECT_FALSE(accelerator.takes("failing", true));
      EXPECT_EQ(accelerator.warning().value_or(Warning()).code, "device_failed");
      return accelerator.takes("sound", true);
    };
    EXPECT_TRUE(takes_another_after([] { throw DeviceFull("no memory"); }));
    EXPECT_TRUE(takes_another_after([] { throw std::bad_alloc(); }));
    EXPECT_FALSE(takes_another_after([] { throw DeviceFault("an illegal address"); }));
  });
}

TEST(DeviceTrials, ACopyThatFindsNoMemoryLeavesNothingWrongBehind) {
  for_each_device([](const Device& device) {
    for (const KernelTrial& trial : all_trials()) {
      // These two free the whole lane of a frame that fails.
      if (trial.step == "spots" || trial.step == "integrate") continue;
      const std::vector<double> expected = trial.prepare(nullptr, TrialSize::small)();
      for (int operation = 0; operation < 24; ++operation) {
        Accelerator accelerator(device);
        const KernelTrial::Job job = trial.prepare(&accelerator, TrialSize::small);
        device.run_short_after(operation);
        // The second run takes up the buffers that the first has left.
        for (int run = 0; run < 2; ++run) {
          ASSERT_EQ(first_difference(job(), expected, trial.tolerance), std::nullopt)
              << trial.step << ", operation " << operation << ", run " << run;
        }
        device.run_short_after(-1);
      }
    }
  });
}

TEST(Trials, AnyNumberBeyondTheToleranceCounts) {
  EXPECT_FALSE(first_difference({100, 0.009}, {100.001, 0.01}, 1e-4));
  EXPECT_TRUE(first_difference({100, 0.02}, {100, 0.01}, 1e-4));
  EXPECT_TRUE(first_difference({100, NAN}, {100, 0.01}, 1e-4));
  EXPECT_TRUE(first_difference({100}, {100, 0.01}, 1e-4));
}

TEST(DeviceTrials, AreRememberedForOneDeviceAndDriverAndOnlyAFasterDeviceGetsTheWork) {
  for_each_device([](const Device& device) {
    const OwnCache cache;
    int runs = 0;
    // The trial of a step that sleeps on the CPU or on the device.
    const auto sleeping = [&](const std::string& step, bool is_device_slow) {
      const auto prepare = [&runs, step, is_device_slow](Accelerator* accelerator, TrialSize) {
        return [=, &runs] {
          ++runs;
          const bool is_on_device = attempt(accelerator, step, [](const Device&) { return true; });
          if (is_on_device == is_device_slow) {
            std::this_thread::sleep_for(std::chrono::milliseconds(40));
          }
          return std::vector{1.0};
        };
      };
      return KernelTrial{step, {}, 0, prepare};
    };
    const std::vector trials{sleeping("slow", true), sleeping("fast", false)};
    const auto runs_to_vet = [&](const Device& one) {
      Accelerator accelerator(one, false);
      EXPECT_FALSE(accelerator.takes("fast"));
      runs = 0;
      accelerator.vet(trials);
      EXPECT_TRUE(accelerator.takes("fast") && accelerator.takes("slow", true));
      EXPECT_FALSE(accelerator.takes("slow") || accelerator.takes("untried") ||
                   accelerator.warning());
      return runs;
    };
    EXPECT_GT(runs_to_vet(device), 0);
    EXPECT_EQ(runs_to_vet(device), 0);
    DeviceInfo updated = device.info();
    updated.driver += " newer";
    device.override_info(updated);
    EXPECT_GT(runs_to_vet(device), 0);
    ++updated.index;
    device.override_info(updated);
    EXPECT_GT(runs_to_vet(device), 0);
    for (const auto& file : fs::directory_iterator(cache.path() / "harker/devices")) {
      std::ofstream(file.path()) << "harker";
    }
    EXPECT_GT(runs_to_vet(device), 0);
  });
}

}  // namespace
}  // namespace harker::test
