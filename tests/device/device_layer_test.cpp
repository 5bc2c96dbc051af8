#include <gtest/gtest.h>

#include <numeric>

#include "harker/core/random.h"
#include "harker/device/accelerator.h"
#include "harker/device/device_fft.h"
#include "harker/device/ordering.h"
#include "harker/device/shrinking.h"
#include "harker/report/device_list.h"
#include "support/devices.h"
#include "support/files.h"

namespace harker::test {
namespace {

std::vector<uint32_t> random_words(size_t count, double limit) {
  Random random(count);
  std::vector<uint32_t> words(count);
  for (uint32_t& word : words) word = static_cast<uint32_t>(random.uniform(0, limit));
  return words;
}

TEST(DeviceLayer, SumsPrefixesThroughStagedMemoryThatGrows) {
  for_each_device([](const Device& device) {
    const Queue queue(device, Priority::high);
    Staged<uint32_t> staged(queue);
    PrefixSum sum;
    for (const size_t count : {1, 513, 1024, 1100000, 70}) {
      std::vector<uint32_t> values = random_words(count, 100);
      sum.run(queue, staged.send(values));
      staged.fetch();
      std::exclusive_scan(values.begin(), values.end(), values.begin(), 0U);
      EXPECT_TRUE(std::ranges::equal(staged.read(), values)) << count;
    }
    EXPECT_GE(launches(device, "scan_blocks"), 7);
  });
}

TEST(DeviceLayer, SortsStablyAndTimesItsKernels) {
  for_each_device([](const Device& device) {
    device.start_timing();
    const Queue queue(device);
    KeySort order;
    for (const size_t count : {0, 1, 64, 1000}) {
      std::vector<uint64_t> keys;
      for (const uint64_t word : random_words(count, 200)) keys.push_back(word << 40 | word % 3);
      std::vector<uint32_t> items(count);
      std::iota(items.begin(), items.end(), 0);
      order.resize(queue, count);
      queue.upload(keys, order.keys());
      queue.upload(items, order.items());
      order.sort(queue, count);
      const Event sorted = queue.record_event();
      std::ranges::stable_sort(items, {}, [&](uint32_t i) { return keys[i]; });
      EXPECT_EQ(queue.download(order.items()), items);
      EXPECT_TRUE(sorted.is_done());
    }
    EXPECT_EQ(launches(device, "merge_runs"), 6 + 10);
    EXPECT_GT(device.usage()["merge_runs"].seconds, 0);
  });
}

// Rounding grows as the logarithm of the size, and a handful of unit points keep every term near 1.
template <class Real>
void expect_direct_sums(const Device& device, const FftShape& shape) {
  const double tolerance = 100 * std::numeric_limits<Real>::epsilon();
  const Queue queue(device);
  DeviceFft<Real> fft(queue, shape);
  const std::vector<std::array<int, 3>> points{{1, 2, shape.z - 1}, {shape.x - 1, 0, 0}, {4, 2, 0}};
  std::vector<Real> values(fft.size());
  const auto row_at = [&](int y, int z) { return (z * shape.y + y) * fft.row_length(); };
  for (const auto& [x, y, z] : points) values[row_at(y, z) + x] = 1;
  Buffer<Real> grid;
  fft.forward(grid.assign(queue, values));
  const std::vector<Real> terms = queue.download(grid.span());
  fft.backward(grid.span());
  const std::vector<Real> back = queue.download(grid.span());

  double worst = 0;
  const double scale = shape.x * (shape.is_batch ? 1.0 : shape.y * shape.z);
  for (int row = 0; row < shape.y * shape.z; ++row) {
    const int k = row % shape.y, l = row / shape.y;
    const size_t at = row_at(k, l);
    for (int h = 0; h <= shape.x / 2; ++h) {
      std::complex<double> error(terms[at + 2 * h], terms[at + 2 * h + 1]);
      for (const auto& [x, y, z] : points) {
        const double across = shape.is_batch ? 0 : 1.0 * k * y / shape.y + 1.0 * l * z / shape.z;
        const double size = !shape.is_batch || y == k ? 1 : 0;
        error -= std::polar(size, -2 * kPi * std::fmod(1.0 * h * x / shape.x + across, 1));
      }
      worst = std::max(worst, std::abs(error));
    }
    for (int x = 0; x < shape.x; ++x) {
      worst = std::max(worst, std::abs(back[at + x] / scale - values[at + x]));
    }
  }
  EXPECT_LT(worst, tolerance);
}

TEST(DeviceLayer, TransformsMatchDirectSums) {
  for_each_device([](const Device& device) {
    expect_direct_sums<float>(device, {15, 12, 14});
    expect_direct_sums<float>(device, {64, 7, 1, true});
    expect_direct_sums<double>(device, {10, 9, 8});
    if (device.info().fft_library == "VkFFT") {
      EXPECT_GE(launches(device, "fft"), 4);
    }
  });
}

TEST(DeviceLayer, CountsMemoryBackAndAdoptsACallersQueue) {
  for_each_device([](const Device& device) {
    const Queue queue(device);
    device.limit_memory(10000);
    for (int i = 0; i < 3; ++i) Buffer<float>().resize(queue, 2000);
    EXPECT_FAULT(Buffer<float>().resize(queue, 3000), DeviceFault, "out of device memory");

    Buffer<uint32_t> words;
    words.assign(queue, std::vector<uint32_t>{5, 6, 7});
    const Queue adopted = Queue::adopt(device.info().backend, queue.native());
    PrefixSum sum;
    sum.run(adopted, words.span());
    EXPECT_EQ(queue.download(words.span()), (std::vector<uint32_t>{0, 5, 11}));
    EXPECT_EQ(launches(adopted.device(), "scan_blocks"), 1);
  });
}

TEST(DeviceLayer, BudgetsByFreeMemory) {
  for_each_device([](const Device& device) {
    DeviceInfo info = device.info();
    // The driver knows what is free, where the total is all that other drivers tell.
    if (info.backend == Backend::opencl && !info.shares_memory) return;
    info.memory = size_t{1} << 60;
    device.override_info(info);
    EXPECT_GT(device.memory_budget(), 1e6);
    EXPECT_LT(device.memory_budget(), 1e14);
  });
}

TEST(Lanes, OneThatRunsOutOfMemoryIsNotReplaced) {
  LanePool<int> pool;
  const auto full = [](int) { throw DeviceFull("full"); };
  EXPECT_TRUE(pool.use([&](int) {
    EXPECT_THROW(pool.use(full), DeviceFull);
    EXPECT_FALSE(pool.use(full));
  }));
  EXPECT_TRUE(pool.use([](int) {}));
}

TEST(DeviceChoice, ReadsRequests) {
  for (const char* text : {"auto", "cpu", "cuda", "cuda:1", "opencl", "opencl:12"}) {
    EXPECT_EQ(DeviceRequest::parse(text).text(), text);
  }
  EXPECT_EQ(DeviceRequest::parse("OpenCL:0").text(), "opencl:0");
  for (const char* text : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cpu:0", "cuda:9999999999"}) {
    EXPECT_FAULT(DeviceRequest::parse(text), InputError, "must be auto");
  }
}

TEST(DeviceChoice, AutoTakesOnlyAUsableGpuAndTheListGivesEveryReason) {
  const DeviceInfo on_cpu{.index = 0, .name = "PoCL"};
  const DeviceInfo built_in{.index = 1, .is_gpu = true, .shares_memory = true};
  const DeviceInfo card{.index = 2, .is_gpu = true};
  const DeviceInfo old{.backend = Backend::cuda, .is_gpu = true, .obstacles = {"one", "two"}};
  EXPECT_FALSE(best_gpu({on_cpu, old}));
  EXPECT_EQ(best_gpu({on_cpu, built_in, card}).value_or(on_cpu).index, 2);
  DeviceInfo second_card = card;
  second_card.index = 3;
  for (const int rank : {0, 1, 2}) {
    EXPECT_EQ(best_gpu({built_in, card, second_card}, rank).value_or(on_cpu).index, 2 + rank % 2);
  }

  const std::string list = device_list(2, {{old}}, {{on_cpu, built_in}, {"three"}});
  for (const char* text : {"cannot be used: one", "cannot be used: two", "three", "not a GPU",
                           "--device auto takes opencl:1,"}) {
    EXPECT_NE(list.find(text), std::string::npos) << list;
  }
  const Accelerator chosen(DeviceRequest{});
  EXPECT_TRUE(!chosen.device() || chosen.device()->info().is_gpu);
}

TEST(DeviceChoice, TheProgramRunsWithNoDriver) {
  const TempFolder folder;
  const std::string nothing = "CUDA_VISIBLE_DEVICES= OCL_ICD_VENDORS=/nowhere OCL_ICD_FILENAMES=";
  const Outcome list = run_harker(folder.path(), "devices", nothing);
  EXPECT_EQ(list.status, 0);
  EXPECT_NE(list.out.find("auto takes the CPU"), std::string::npos) << list.out;
  EXPECT_EQ(list.out.find("opencl:0"), std::string::npos) << list.out;
  const Outcome named = run_harker(folder.path(), "spots x.h5 --device opencl", nothing);
  EXPECT_EQ(named.status, 2);
  EXPECT_NE(named.err.find("opencl cannot be had"), std::string::npos) << named.err;
  EXPECT_NE(run_harker(folder.path(), "devices --check", nothing).err.find("no usable device"),
            std::string::npos);
  EXPECT_EQ(run_harker(folder.path(), "devices --no-gpu").out.find("opencl"), std::string::npos);

  const Outcome linked = run_harker(folder.path(), "", "LD_TRACE_LOADED_OBJECTS=1");
  EXPECT_NE(linked.out.find("libc.so"), std::string::npos);
  for (const char* driver : {"libcuda", "libcufft", "libOpenCL"}) {
    EXPECT_EQ(linked.out.find(driver), std::string::npos);
  }
}

}  // namespace
}  // namespace harker::test
