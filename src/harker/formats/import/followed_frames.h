#pragma once

#include <mutex>
#include <shared_mutex>

#include "harker/core/progress.h"
#include "harker/formats/import/images.h"

namespace harker {

/// The one sweep among the inputs, as soon as its files are there. An InputError if they are not
/// within so many seconds.
SweepHeader await_header(const std::vector<std::filesystem::path>& inputs, double patience);

/// A sweep whose files are still being written. Reading a frame waits for it.
class FollowedFrames : public FrameSource {
 public:
  /// It gives up when no frame has come for `patience` seconds; and sooner if the last is not
  /// known, once a pause is far longer than any before. It opens the frames as open_frames does.
  FollowedFrames(Experiment& experiment, std::optional<int> last, double patience);

  PixelMask mask() const override { return mask_; }
  void read(int number, Frame& frame) const override;
  /// The highest number that has been read.
  int newest() const;

 private:
  /// False if the frame is still to come.
  bool try_to_read(int number, Frame& frame) const;
  bool is_passed_over(int number) const;

  Experiment experiment_;
  std::optional<int> last_;
  double patience_;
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
