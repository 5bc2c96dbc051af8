#include "harker/integrate/integrate.h"

#include <atomic>
#include <memory>

#include "harker/core/parallel.h"
#include "harker/device/accelerator.h"
#include "harker/integrate/device_slices.h"
#include "harker/integrate/slice_reader.h"

namespace harker {
namespace {

// A reflection some of whose frames are still to come. Whichever thread reads the last closes it.
struct OpenReflection {
  explicit OpenReflection(Reflection& r)
      : reflection(r),
        predicted(r.predicted),
        slices(predicted.frames.count()),
        waiting(predicted.frames.count()) {}

  Reflection& reflection;
  Prediction predicted;
  std::vector<Slice> slices;
  std::atomic<int> waiting;
};
using OpenList = std::vector<std::shared_ptr<OpenReflection>>;

// Fills the open reflections' slices of a frame, on the device if there is one and else on the CPU.
class FrameSlicer {
 public:
  FrameSlicer(const Experiment& experiment, const ProfileModel& model, const SweepFrames& frames,
              const PixelMask& mask, Accelerator* accelerator)
      : detector_(experiment.detector),
        model_(model),
        cutter_(experiment, model.curve),
        frames_(frames),
        mask_(mask),
        accelerator_(accelerator) {
    attempt(accelerator_, "integrate", [&](const Device& device) {
      on_device_ = std::make_unique<DeviceSlices>(device, detector_, model, mask);
      return true;
    });
  }

  size_t most_open_frames() const { return on_device_ ? on_device_->most_calls() : SIZE_MAX; }

  void slice(int number, const OpenList& present) {
    const auto space = pool_.borrow();
    const auto slice_of = [&](OpenReflection& r) -> Slice& {
      return r.slices[number - r.predicted.frames.first];
    };
    const auto place = [&] {
      space->placed.clear();
      for (const auto& r : present) {
        const auto placed =
            place_slice(detector_, model_, cutter_, r->predicted, number, slice_of(*r));
        if (placed) space->placed.push_back(*placed);
      }
      return std::span<const PlacedSlice>(space->placed);
    };
    bool is_read = false;
    attempt(accelerator_, "integrate", [&](const Device&) {
      is_read = on_device_->read(frames_, number, place);
      return true;
    });
    if (is_read) return;
    if (frames_.read(number, space->frame)) {
      space->reader.read(detector_, mask_, space->frame, place());
    } else {
      // The device finds damage only after the slices are placed.
      for (const auto& r : present) slice_of(*r) = Slice();
    }
  }

 private:
  struct Workspace {
    Frame frame;
    SliceReader reader;
    std::vector<PlacedSlice> placed;
  };

  const Detector& detector_;
  const ProfileModel& model_;
  PartialCutter cutter_;
  const SweepFrames& frames_;
  const PixelMask& mask_;
  Accelerator* accelerator_;
  std::unique_ptr<DeviceSlices> on_device_;
  WorkspacePool<Workspace> pool_;
};

void close(OpenReflection& open, const Detector& detector) {
  const Prediction& p = open.predicted;
  const auto x = static_cast<int>(p.impact.pixels.x);
  const auto y = static_cast<int>(p.impact.pixels.y);
  Rectangle all{x, y, x + 1, y + 1};
  for (const Slice& slice : open.slices) {
    if (!slice.area.empty()) all = all.joined(slice.area);
  }
  open.reflection.box = {all, p.frames.first - 1, p.frames.last};
  estimate_intensity(open.slices, detector.panels[p.impact.panel].gain, open.reflection);
  open.slices = std::vector<Slice>();
}

}  // namespace

std::vector<Reflection> integrate(const Experiment& experiment, const ProfileModel& model,
                                  const SweepFrames& frames, const PixelMask& mask,
                                  const IntegrateOptions& options, const Progress& progress) {
  const FrameRange& range = experiment.scan.frames;
  std::vector<Reflection> reflections;
  std::vector<std::vector<size_t>> starting(range.count());
  {
    const std::vector<Prediction> predictions =
        predict_reflections(experiment, {.curve = model.curve,
                                         .cutoff = model.cutoff,
                                         .d_min = options.d_min,
                                         .d_max = options.d_max,
                                         .accelerator = options.accelerator});
    reflections.reserve(predictions.size());
    for (const Prediction& prediction : predictions) {
      starting[prediction.frames.first - range.first].push_back(reflections.size());
      reflections.push_back({prediction});
    }
  }

  OpenList open;
  std::vector<OpenList> on_frame(range.count());
  const auto start = [&](size_t i) {
    const int number = range.first + static_cast<int>(i);
    std::erase_if(open, [&](const auto& r) { return r->predicted.frames.last < number; });
    for (const size_t n : starting[i]) {
      open.push_back(std::make_shared<OpenReflection>(reflections[n]));
    }
    on_frame[i] = open;
  };
  FrameSlicer slicer(experiment, model, frames, mask, options.accelerator);
  const auto work = [&](size_t i) {
    const int number = range.first + static_cast<int>(i);
    const OpenList present = std::move(on_frame[i]);
    if (!present.empty()) slicer.slice(number, present);
    for (const auto& r : present) {
      if (--r->waiting == 0) close(*r, experiment.detector);
    }
  };
  const auto finish = [&](size_t i) {
    if (progress) progress(static_cast<double>(i + 1) / range.count());
  };
  parallel_stream(range.count(), start, work, finish, slicer.most_open_frames());
  return reflections;
}

}  // namespace harker
