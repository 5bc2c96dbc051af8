#include "harker/formats/import/absent_frames.h"

#include <fmt/core.h>

#include "harker/formats/import/image_formats.h"

namespace harker {
namespace {

// Fewer absent frames cost next to nothing, and are reported as the steps meet them.
constexpr int kMinAbsentFrames = 20;

// An empty range if no frame exists, or if that cannot be told.
FrameRange frames_on_disk(const SweepHeader& header) {
  if (header.on_disk) return *header.on_disk;
  const ImageLocation& images = header.experiment.images;
  try {
    const ImageFormat* format = images.is_stack ? IdentifiedFile(images.path).format : nullptr;
    return format != nullptr && format->open_stack != nullptr
               ? format->open_stack(images.path)->on_disk()
               : FrameRange();
  } catch (const InputError&) {
    return {};  // the step that opens the frames reports it
  }
}

}  // namespace

std::vector<SweepHeader> without_absent_ends(std::vector<SweepHeader> headers) {
  std::vector<SweepHeader> kept;
  for (SweepHeader& header : headers) {
    const FrameRange named = header.experiment.scan.frames;
    const FrameRange held =
        header.experiment.scan.width != 0 ? frames_on_disk(header) : FrameRange();
    const int shared =
        std::max(std::min(held.last, named.last) - std::max(held.first, named.first) + 1, 0);
    const bool is_lost_wedge = shared == 0 && !kept.empty() &&
                               kept.back().experiment.images.path == header.experiment.images.path;
    if (held.count() < 1 ||
        (!is_lost_wedge && (shared == 0 || named.count() - shared < kMinAbsentFrames))) {
      kept.push_back(std::move(header));
      continue;
    }
    const Warning warning{
        "frames_missing",
        fmt::format("{} of the frames {}-{} are missing and left out: {} has only {}-{}.",
                    named.count() - shared, named.first, named.last,
                    header.experiment.images.path.filename().string(), held.first, held.last)};
    if (!is_lost_wedge) kept.emplace_back(std::move(header)).experiment.keep_frames(held);
    kept.back().warnings.push_back(warning);
  }
  return kept;
}

}  // namespace harker
