// Whether saved batches were made from the frames that are there now.
#pragma once

#include "harker/stills/still_processor.h"

namespace harker {

/// A checksum of the sizes and the times of change of these frames' files.
uint64_t file_mark_of(const StillSource& source, const FrameRange& frames);

/// A checksum of the first frame that can be read in each set.
uint64_t opening_mark_of(std::span<const StillSet> sets);

enum class BatchMatch : uint8_t {
  same,
  /// A frame that could not be read then can be now.
  incomplete,
  other_frames
};

/// Reads three of the batch's frames, or all of them if a file's size or time has changed. A batch
/// of version 1 has no marks, so the spots of two of its hits are found again.
BatchMatch match_batch(const IntegratedStills& saved, const StillSource& source,
                       const FrameRange& frames, const StillProcessor& processor);

}  // namespace harker
