#include "harker/formats/import/signed_noise.h"

#include "harker/formats/codecs/pixel_storage.h"

namespace harker {
namespace {

// A peak has some tens of pixels, so a smaller fraction of negative ones loses few reflections.
constexpr double kMinNoisyFraction = 1e-4;
// A pixel that is marked as saturated has brighter neighbours than this.
constexpr uint32_t kMaxDimValue = 256;
// So many frames are tried, to find two that can be read.
constexpr int kMaxFramesTried = 10;

// Noise is negative on one frame and not on the next, and lies among dim pixels. Gaps and dead
// pixels are marked on every frame, with -1 or -2. Empty if no frame can be read.
std::optional<bool> has_negative_noise(StoredFrames& frames, const FrameRange& range) {
  frames.set_lowest(-kSignedPedestal);
  std::array<Frame, 2> read;
  size_t count = 0;
  for (int n = range.first; n <= std::min(range.last, range.first + kMaxFramesTried) && count < 2;
       ++n) {
    try {
      frames.read(n, read[count]);
      ++count;
    } catch (const FrameFault&) {
      continue;  // the steps that need this frame report it
    }
  }
  if (count == 0) return std::nullopt;
  const auto is_dim = [](uint32_t value) { return value < kSignedPedestal + kMaxDimValue; };
  const Frame& frame = read[0];
  double noisy = 0;
  for (size_t at = 1; at + 1 < frame.size(); ++at) {
    if (frame[at] >= kSignedPedestal || !is_dim(frame[at - 1]) || !is_dim(frame[at + 1])) continue;
    const bool is_marker = count == 2 ? read[1][at] < kSignedPedestal || !is_dim(read[1][at])
                                      : frame[at] >= kSignedPedestal - 2;
    noisy += is_marker ? 0 : 1;
  }
  return noisy > std::max(kMinNoisyFraction * static_cast<double>(frame.size()), 2.0);
}

}  // namespace

void set_valid_range(StoredFrames& frames, Experiment& experiment) {
  std::vector<Panel>& panels = experiment.detector.panels;
  std::optional<int> lowest = panels.front().trusted_min;
  if (!lowest && frames.may_be_negative()) {
    if (const auto is_noisy = has_negative_noise(frames, experiment.scan.frames)) {
      lowest = *is_noisy ? -kSignedPedestal : 0;
    }
  }
  // A data file that is still being written may not show its type just now.
  const bool is_signed = frames.may_be_negative() || panels.front().added_pedestal > 0;
  const int applied = std::max(lowest.value_or(0), is_signed ? -kSignedPedestal : 0);
  frames.set_lowest(applied);
  const int added = applied < 0 ? kSignedPedestal : 0;
  for (Panel& panel : panels) {
    panel.trusted_min = lowest;
    panel.pedestal += added - panel.added_pedestal;
    panel.trusted_max += added - panel.added_pedestal;
    panel.added_pedestal = added;
  }
}

}  // namespace harker
