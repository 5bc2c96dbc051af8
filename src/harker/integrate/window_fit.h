// Integration of a sweep a window at a time, while its later frames are still to come.
#pragma once

#include "harker/integrate/integration_input.h"

namespace harker {

/// Each reflection belongs to the window that holds its centre, and is fitted whole, with that
/// window's geometry and profiles. The reflections are of one lattice, and are fitted one by one.
class WindowFit {
 public:
  /// Adds a window that ends as late as the frames of the input's scan allow: at the scan's end if
  /// that is the sweep's. The input's crystal must be in the basis of the earlier windows.
  void extend(const IntegrationInput& input, bool is_last);

  /// Moves the windows to the basis of a better model of the whole sweep, and integrates again
  /// those whose reflections it puts elsewhere. Returns their frames; nothing if the windows are of
  /// another lattice, or so far off that their profiles are wrong too.
  std::optional<std::vector<FrameRange>> revise(const Experiment& experiment,
                                                const SweepFrames& frames, const PixelMask& mask,
                                                const IntegrateOptions& options);

  size_t window_count() const { return windows_.size(); }
  /// The profile models of the last window and of the one in the middle. There must be one.
  const ProfileModel& newest_profile() const { return windows_.back().profile; }
  const ProfileModel& typical_profile() const { return windows_[windows_.size() / 2].profile; }
  /// Whether a window's reflections overlap so often that they should have been fitted jointly.
  bool needs_joint_fit() const { return needs_joint_fit_; }
  /// The reflections of all windows so far, each once.
  std::vector<Reflection> reflections() const;

  /// The result of integrate(), with the reflections in the order of their windows. Nothing if the
  /// frames' conditions would have biased the fit.
  std::optional<IntegratedFrames> finish(const IntegrationInput& input) const;

 private:
  struct Window {
    /// The reflections are centred from z_begin to z_end, and none lies further than `reach` frames
    /// from its centre.
    double z_begin = 0, z_end = 0;
    int reach = 0;
    ProfileModel profile;
    Crystal crystal;
    std::vector<Reflection> reflections;
    std::optional<BackgroundTiles> tiles;
  };

  void fit(Window& window, const IntegrationInput& input);

  std::vector<Window> windows_;
  bool needs_joint_fit_ = false;
};

}  // namespace harker
