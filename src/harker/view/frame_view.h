#pragma once

#include "harker/core/parallel.h"
#include "harker/experiment/reflections.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/formats/bytes/recently_opened.h"
#include "harker/report/json_values.h"

namespace harker {

/// Opens the frames of a series that is still being written into this folder; null for any other.
using OpenLiveFrames =
    std::function<std::shared_ptr<const FrameSource>(const std::filesystem::path&, Experiment&)>;

struct ViewFiles {
  std::filesystem::path folder, expt, json;
};

/// What the page shows of a result's frames. Many threads may use it at once. Faults are
/// InputErrors and FrameFaults.
class FrameView {
 public:
  FrameView(const ViewFiles& files, const OpenLiveFrames& open_live_frames);

  /// JSON of the frames' range and size, the panels, the resolution rings and the spots in
  /// reciprocal space.
  std::string description() const;
  /// JSON of a frame's spots and predictions, in pixels of the frame.
  std::string marks(int number) const;
  /// The bytes of binned_pixels().
  std::string pixels(int number, const Rectangle& area, int bin) const;

 private:
  const FrameSource& source() const;
  std::shared_ptr<const Frame> frame(int number) const;
  /// A still's own spots and crystals, from its batch. False if that is not of this frame.
  bool add_saved_marks(int number, ReportJson& marks) const;

  std::filesystem::path folder_;
  Experiment experiment_;
  ReportJson view_;
  PixelMask mask_;
  /// Null, with the cause, if the frames are gone. The rest can still be shown.
  std::shared_ptr<const FrameSource> source_;
  std::string fault_;
  mutable WorkspacePool<Frame> spare_frames_;
  mutable RecentlyOpened<int, const Frame> frames_;
};

}  // namespace harker
