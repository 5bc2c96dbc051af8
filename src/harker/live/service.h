// `harker live`: one thread saves the stream's frames, and the caller's processes series by series.
#pragma once

#include "harker/live/receiver.h"
#include "harker/live/socket.h"
#include "harker/pipeline/options.h"
#include "harker/view/server.h"

namespace harker {

struct LiveOptions {
  StreamAddress address;
  ReceiverOptions receiver;
  /// Deletes a series' frames once it has a report.
  bool deletes_frames = false;
  std::optional<ServerAddress> serve;
};

/// How far the user has asked the service to stop.
enum class Stopping : uint8_t {
  no,
  /// No more is received, and what has come is processed.
  after_series,
  /// Processing ends too, and the frames stay saved.
  at_once
};

struct LiveListeners {
  /// Gets each line of live.log, from any thread.
  EventLog::Listener on_event;
  /// Gets each series' report, with the options that name its folder.
  std::function<void(const Options&, const Report&)> on_report;
  /// Is asked several times a second, from any thread.
  std::function<Stopping()> stopping;
};

struct LiveOutcome {
  /// The numbers of series that gave a result, that gave a report with none, and that have no
  /// report.
  int solved = 0, failed = 0, unfinished = 0;
};

/// Runs `process` with these options on each series, in a folder of its own under their output
/// folder. What their progress listener or on_report throws ends the service at once, and is passed
/// on. An InputError, before anything is received, if an option or a file of theirs is bad.
LiveOutcome run_live(const Options& options, const LiveOptions& live,
                     const LiveListeners& listeners);

}  // namespace harker
