#pragma once

#include "harker/formats/images/sweep_header.h"

namespace harker {

/// How far a series has come.
struct Arrival {
  /// Every frame up to this one is there, or has been given up.
  int last = 0;
  /// Whether the series has ended before the frame that was asked for.
  bool has_ended = false;
};

/// A sweep or a run of stills that is still being collected: a detector's stream, or files that are
/// being written. What its frames give must not depend on when they came. So a job reads only up to
/// the frame that it has awaited, and starts again if a frame that was given up comes after all.
class ArrivingFrames {
 public:
  virtual ~ArrivingFrames() = default;

  /// The scan has all the frames that may come.
  virtual SweepHeader header() const = 0;
  /// Waits until the frames up to `number` have come or are given up, or the series has ended. It
  /// calls `poll` several times a second, and passes on what that throws.
  virtual Arrival await(int number, const std::function<void()>& poll) = 0;
  /// The highest frame number so far.
  virtual int newest() const = 0;
  /// As open_frames does, once the first frames have been awaited.
  virtual std::shared_ptr<const FrameSource> open(Experiment& experiment) = 0;
  /// Whether a frame has come or changed since it was awaited, after which none counts as awaited.
  /// It waits for as long as one still may.
  virtual bool was_overtaken(const std::function<void()>& poll) = 0;
  /// What went wrong on the frames' way, beside those that are missing between others.
  virtual std::vector<Warning> warnings() const = 0;
};

}  // namespace harker
