// MRC images and stacks from electron microscopes (Cheng et al. 2015, J. Struct. Biol. 192, 146).
// Faults are InputErrors.
#pragma once

#include <memory>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Signed pixels are dark-corrected, and their noise goes below zero. The reader adds this pedestal
/// to keep that noise, since a Frame takes negative values as untrusted.
inline constexpr int kMrcPedestal = 4096;

bool is_mrc(ByteSpan start);
bool is_mrc_stack(const std::filesystem::path& path, ByteSpan start);
/// The pedestal that is added to this file's pixels: none if they are unsigned.
int mrc_pedestal(const std::filesystem::path& path, ByteSpan start);

SweepHeader read_mrc_header(const std::filesystem::path& path);
/// Decodes the first image of the file.
void read_mrc_pixels(const std::filesystem::path& path, ByteSpan content, Frame& frame);
std::unique_ptr<FrameSource> open_mrc_stack(const std::filesystem::path& path);

}  // namespace harker
