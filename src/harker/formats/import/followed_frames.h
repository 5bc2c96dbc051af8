#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "harker/core/progress.h"
#include "harker/formats/import/arriving_frames.h"
#include "harker/formats/import/images.h"

namespace harker {

/// A sweep or a run of stills whose files are still being written. It is taken to have ended when
/// no frame has come for `timeout` seconds; or, if the last frame's number is unknown, after a
/// pause far longer than any before.
class FollowedFrames : public ArrivingFrames,
                       public FrameSource,
                       public std::enable_shared_from_this<FollowedFrames> {
 public:
  /// Reads the header as soon as the files exist. An InputError if they do not within the timeout.
  FollowedFrames(const std::vector<std::filesystem::path>& inputs, std::optional<int> wanted_last,
                 double timeout);

  SweepHeader header() const override { return header_; }
  Arrival await(int number, const std::function<void()>& poll) override;
  int newest() const override { return newest_; }
  std::shared_ptr<const FrameSource> open(Experiment& experiment) override;
  bool was_overtaken(const std::function<void()>& poll) override;
  std::vector<Warning> warnings() const override;

  PixelMask mask() const override { return mask_; }
  /// A frame that cannot be read just after it was awaited is tried again for a moment.
  void read(int number, Frame& frame) const override;

 private:
  /// The fault, if the frame cannot be read just now.
  std::optional<FrameFault> try_to_read(int number, Frame& frame) const;
  void look_again() const;
  void note_arrivals();

  SweepHeader header_;
  std::optional<int> last_;
  double timeout_;
  Experiment experiment_;
  PixelMask mask_;
  mutable std::shared_mutex source_mutex_;
  mutable std::unique_ptr<StoredFrames> source_;

  std::atomic<int> newest_ = 0;
  Stopwatch since_newest_;
  double longest_pause_ = 0;
  bool has_ended_ = false;
  mutable std::mutex mutex_;
  mutable std::set<int> given_up_;
};

}  // namespace harker
