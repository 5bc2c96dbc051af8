#include "harker/integrate/integrate.h"

#include <atomic>
#include <memory>

#include "harker/core/parallel.h"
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

struct Workspace {
  Frame frame;
  SliceReader reader;
  std::vector<SliceReader::Request> requests;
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
                                         .d_max = options.d_max});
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
  WorkspacePool<Workspace> pool;
  const auto work = [&](size_t i) {
    const int number = range.first + static_cast<int>(i);
    const OpenList present = std::move(on_frame[i]);
    if (const auto space = pool.borrow(); !present.empty() && frames.read(number, space->frame)) {
      space->requests.clear();
      for (const auto& r : present) {
        space->requests.push_back({&r->predicted, &r->slices[number - r->predicted.frames.first]});
      }
      space->reader.read(experiment, model, mask, number, space->frame, space->requests);
    }
    for (const auto& r : present) {
      if (--r->waiting == 0) close(*r, experiment.detector);
    }
  };
  parallel_stream(range.count(), start, work, [&](size_t i) {
    if (progress) progress(static_cast<double>(i + 1) / range.count());
  });
  return reflections;
}

}  // namespace harker
