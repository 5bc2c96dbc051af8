#include "harker/pipeline/batch_identity.h"

#include "harker/formats/batches/batch_file.h"
#include "harker/formats/bytes/byte_order.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

uint32_t mark_on_disk(const StillSource& source, int number, Frame& frame) {
  try {
    source.read(number, frame);
    return mark_of(frame);
  } catch (const FrameFault&) {
    return 0;
  }
}

// Another release may find somewhat other spots on the same frame, but not for the most part.
bool has_same_spots(const Hit& saved, const StillProcessor& processor) {
  const IntegratedStills now = processor.process(saved.frame);
  if (now.unreadable > 0) return true;
  if (now.hits.empty()) return false;
  const auto is_there = [&](const StillSpot& spot) {
    return std::ranges::any_of(now.hits.front().spots, [&](const StillSpot& other) {
      return other.panel == spot.panel && std::hypot(other.x - spot.x, other.y - spot.y) < 1 &&
             std::abs(other.intensity - spot.intensity) < 0.1 * spot.intensity;
    });
  };
  return 2 * std::ranges::count_if(saved.spots, is_there) > std::ssize(saved.spots);
}

}  // namespace

uint64_t file_mark_of(const StillSource& source, const FrameRange& frames) {
  Bytes bytes;
  fs::path last;
  for (int number = frames.first; number <= frames.last; ++number) {
    const fs::path file = source.name(number).file;
    if (std::exchange(last, file) == file) continue;
    std::error_code error;
    append_bytes(fs::file_size(file, error), bytes);
    append_bytes(fs::last_write_time(file, error).time_since_epoch().count(), bytes);
  }
  return checksum_of(bytes);
}

uint64_t opening_mark_of(std::span<const StillSet> sets) {
  Bytes bytes;
  Frame frame;
  for (const StillSet& set : sets) {
    uint32_t mark = 0;
    for (int number = 1; mark == 0 && number <= set.source->count(); ++number) {
      mark = mark_on_disk(*set.source, number, frame);
    }
    append_bytes(mark, bytes);
  }
  return checksum_of(bytes);
}

BatchMatch match_batch(const IntegratedStills& saved, const StillSource& source,
                       const FrameRange& frames, const StillProcessor& processor) {
  if (std::ssize(saved.frame_marks) != frames.count()) {
    const bool is_same = saved.hits.empty() || (has_same_spots(saved.hits.front(), processor) &&
                                                has_same_spots(saved.hits.back(), processor));
    return is_same ? BatchMatch::same : BatchMatch::other_frames;
  }
  // A master file may stay as it was while its data files change, so some frames are always read.
  const bool reads_all = saved.file_mark != file_mark_of(source, frames);
  BatchMatch match = BatchMatch::same;
  Frame frame;
  for (int i = 0; i < frames.count(); ++i) {
    const uint32_t then = saved.frame_marks[i];
    if (!reads_all && then != 0 && i != 0 && i != frames.count() / 2 && i != frames.count() - 1) {
      continue;
    }
    const uint32_t now = mark_on_disk(source, frames.first + i, frame);
    if (now == 0 || now == then) continue;
    if (then != 0) return BatchMatch::other_frames;
    match = BatchMatch::incomplete;
  }
  return match;
}

}  // namespace harker
