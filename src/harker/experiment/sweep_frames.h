#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "harker/core/error.h"
#include "harker/experiment/experiment.h"
#include "harker/experiment/frame_band.h"

namespace harker {

/// A scan's view of a FrameSource: it passes over the frames that are excluded or faulty, and
/// remembers the faults.
class SweepFrames {
 public:
  SweepFrames(const FrameSource& source, Scan scan) : source_(source), scan_(std::move(scan)) {}

  /// False if the frame is excluded, missing or unreadable. Many threads may call these at once.
  bool read(int number, Frame& frame) const;
  bool send(int number, DeviceFrame& frame) const;
  /// Opens the frame in the band, and calls `use`. The frame may prove faulty after that has begun.
  bool walk(int number, FrameBand& band, int depth, const std::function<void()>& use) const;
  /// Must not be called while frames are being read.
  void exclude(const FrameRange& range) { scan_.excluded.push_back(range); }
  /// Likewise. It is for a sweep that was still being collected when its frames were opened.
  void end_at(int number) { scan_.frames.last = number; }
  /// Whether the frame is excluded, or has proved faulty.
  bool is_lost(int number) const;
  const FrameSource& source() const { return source_; }
  /// The first fault met so far, by frame number; empty if there was none.
  std::string first_fault() const;
  /// One warning for the missing frames and one for the unreadable, where there are any.
  std::vector<Warning> warnings() const;

 private:
  bool obtain(int number, const std::function<void()>& ask) const;

  const FrameSource& source_;
  Scan scan_;
  mutable std::mutex mutex_;
  mutable std::map<int, FrameFault> faults_;
};

}  // namespace harker
