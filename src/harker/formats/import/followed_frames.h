#pragma once

#include <mutex>
#include <shared_mutex>

#include "harker/core/progress.h"
#include "harker/formats/import/images.h"

namespace harker {

/// Reads the header of the one sweep among the inputs, as soon as its files exist. Throws an
/// InputError if they do not within `timeout` seconds.
SweepHeader await_header(const std::vector<std::filesystem::path>& inputs, double timeout);

/// A sweep whose files are still being written. Reading a frame waits for it.
class FollowedFrames : public FrameSource {
 public:
  /// Opens the frames as open_frames does. The sweep is taken to have ended when no frame has come
  /// for `timeout` seconds; or, if the last frame's number is unknown, after a pause far longer
  /// than any before.
  FollowedFrames(Experiment& experiment, std::optional<int> last, double timeout);

  PixelMask mask() const override { return mask_; }
  void read(int number, Frame& frame) const override;
  /// The highest frame number that has been read.
  int newest() const;

 private:
  /// Returns false if the frame cannot be read yet.
  bool try_to_read(int number, Frame& frame) const;
  /// Reads as try_to_read does, and records the arrival of a new frame.
  bool try_to_take(int number, Frame& frame) const;
  bool was_skipped(int number) const;

  Experiment experiment_;
  std::optional<int> last_;
  double timeout_;
  mutable std::shared_mutex source_mutex_;
  mutable std::unique_ptr<FrameSource> source_;
  PixelMask mask_;

  mutable std::mutex mutex_;
  mutable int newest_;
  mutable Stopwatch since_newest_;
  mutable double longest_pause_ = 0;
  mutable bool has_ended_ = false;
};

}  // namespace harker
