#include "harker/pipeline/dataset.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/memory.h"
#include "harker/core/parallel.h"

namespace harker {
namespace {

// Each thread holds a frame or two, and each sweep's survey holds three sums of frames.
struct MemoryNeeds {
  explicit MemoryNeeds(const Detector& detector) {
    constexpr double kSweepBytesPerPixel = 11, kThreadBytesPerPixel = 12;
    for (const Panel& panel : detector.panels) {
      sweep += kSweepBytesPerPixel * panel.width * panel.height;
      thread += kThreadBytesPerPixel * panel.width * panel.height;
    }
  }

  double sweep = 0, thread = 8e6, usable = 0.7 * static_cast<double>(available_memory());
};

int threads_that_fit(const Detector& detector) {
  const MemoryNeeds needs(detector);
  return static_cast<int>(std::clamp((needs.usable - needs.sweep) / needs.thread, 1.0, 1e6));
}

double frames_in_use(const Scan& scan) {
  double count = 0;
  for (int number = scan.frames.first; number <= scan.frames.last; ++number) {
    count += scan.is_excluded(number) ? 0 : 1;
  }
  return count;
}

void set_aside(Dataset& dataset, size_t index) {
  const auto sweep = dataset.sweeps.begin() + static_cast<ptrdiff_t>(index);
  const auto record = dataset.records.begin() + static_cast<ptrdiff_t>(index);
  if (record->images) record->images->survey = {};
  dataset.left_out.emplace_back(std::move(sweep->experiment), std::move(*record));
  dataset.sweeps.erase(sweep);
  dataset.records.erase(record);
}

}  // namespace

Dataset for_each_sweep(Dataset dataset, const std::string& name, const SweepStep& step,
                       Context& context) {
  if (dataset.sweeps.empty()) return dataset;
  const TimedStep timed(context, name);
  const auto total = static_cast<double>(dataset.sweeps.size());
  for (size_t n = 0, done = 0; n < dataset.sweeps.size(); ++done) {
    const Progress progress = stage_of(timed.progress(), static_cast<double>(done) / total,
                                       static_cast<double>(done + 1) / total);
    const int threads = threads_that_fit(dataset.sweeps[n].experiment.detector);
    try {
      with_threads(threads < thread_count() ? threads : 0,
                   [&] { step(dataset.sweeps[n], dataset.records[n], progress); });
      ++n;
    } catch (const NoResult& failure) {
      if (dataset.sweeps.size() > 1) {
        dataset = without_sweep(std::move(dataset), n, failure.what(), context.log);
      } else {
        context.log.fail(failure);
        set_aside(dataset, n);
      }
    }
  }
  return dataset;
}

int sweeps_that_fit(const Detector& detector) {
  const MemoryNeeds needs(detector);
  return static_cast<int>(std::clamp(needs.usable / (needs.sweep + needs.thread), 1.0, 1e6));
}

void log_left_out(SweepRecord& record, size_t in_use, const std::string& why, Log& log) {
  const auto count = static_cast<double>(in_use);
  log.repaired({"sweep_left_out", record.position, "sweeps in use", {count}, {count - 1}},
               record.lattice == 0 ? why : fmt::format("Lattice {}: {}", record.lattice + 1, why));
  record.statistics.why_left_out = why;
}

Dataset without_sweep(Dataset dataset, size_t index, const std::string& why, Log& log) {
  log_left_out(dataset.records[index], dataset.sweeps.size(), why, log);
  set_aside(dataset, index);
  return dataset;
}

Sweep without_frames(Sweep sweep, const SweepRecord& record, const std::vector<FrameRange>& ranges,
                     const Warning& why, Log& log) {
  Scan& scan = sweep.experiment.scan;
  const double before = frames_in_use(scan);
  for (const FrameRange& range : ranges) {
    scan.excluded.push_back(range);
    if (record.images) record.images->frames.exclude(range);
  }
  log.repaired({why.code, record.position, "frames in use", {before}, {frames_in_use(scan)}},
               why.message);
  return sweep;
}

bool has_stills(const Dataset& dataset) {
  const auto is_still = [](const Sweep& sweep) { return sweep.experiment.scan.width == 0; };
  const auto still = std::ranges::find_if(dataset.sweeps, is_still);
  if (still == dataset.sweeps.end()) return false;
  if (std::ranges::all_of(dataset.sweeps, is_still)) return true;
  throw InputError(still->experiment.images.path,
                   "these frames are stills, and others are of a rotation: process them apart, "
                   "or give --stills");
}

}  // namespace harker
