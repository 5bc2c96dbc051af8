// MRC images and stacks from electron microscopes (Cheng et al. 2015, J. Struct. Biol. 192, 146).
// The path is for messages; faults are InputErrors.
#pragma once

#include <memory>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Signed pixels are corrected ones, whose noise goes below zero. They are raised by this much.
inline constexpr int kMrcLift = 4096;

/// For these the start of the file is enough.
bool is_mrc(ByteSpan start);
bool has_signed_mrc_pixels(const std::filesystem::path& path, ByteSpan start);
int mrc_frame_count(const std::filesystem::path& path, ByteSpan start);

SweepHeader read_mrc_header(const std::filesystem::path& path);
/// The first image.
void read_mrc_pixels(const std::filesystem::path& path, ByteSpan content, Frame& frame);
std::unique_ptr<FrameSource> open_mrc_stack(const std::filesystem::path& path);

}  // namespace harker
