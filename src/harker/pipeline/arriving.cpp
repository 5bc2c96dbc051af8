#include "harker/pipeline/arriving.h"

#include <fmt/core.h>

namespace harker {
namespace {

// Lets the progress listener end a job that waits.
std::function<void()> poll_of(const TimedStep& step) {
  return [&step] {
    if (step.progress()) step.progress()(0);
  };
}

}  // namespace

Arrival await_frames(ArrivingFrames& frames, const Experiment& experiment, int number,
                     Context& context) {
  const TimedStep step(context, "wait");
  const FrameRange& range = experiment.scan.frames;
  const Stopwatch waited;
  const Arrival arrival = frames.await(std::min(number, range.last), poll_of(step));
  if (SeriesStatus* const status = context.status()) {
    status->set_newest(frames.newest());
    status->add_idle_time(waited.seconds());
  }
  if (arrival.last < range.first) {
    throw InputError(experiment.images.path,
                     fmt::format("no frame came from number {} on", range.first));
  }
  return {arrival.last, arrival.has_ended || arrival.last == range.last};
}

void until_settled(ArrivingFrames& frames, Context& context,
                   const std::function<void(Context&)>& attempt) {
  for (bool is_overtaken = true; is_overtaken;) {
    Context trial = context.for_trial();
    std::optional<NoResult> failure;
    try {
      attempt(trial);
    } catch (const NoResult& reason) {
      failure = reason;
    }
    {
      const TimedStep step(trial, "wait");
      is_overtaken = frames.was_overtaken(poll_of(step));
    }
    is_overtaken ? context.log.append_times(trial.log) : context.log.append(trial.log);
    if (is_overtaken) continue;
    context.log.warn(frames.warnings());
    if (failure) throw NoResult(*failure);
  }
}

}  // namespace harker
