// SMV frames, as ADSC's CCDs and many electron cameras write them. The path is only for messages;
// faults are InputErrors.
#pragma once

#include "harker/experiment/frame.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

bool is_smv(ByteSpan start);

/// Needs only the start of the file. The scan is of this one frame.
SweepHeader read_smv_header(const std::filesystem::path& path, ByteSpan content);

void read_smv_pixels(const std::filesystem::path& path, ByteSpan content, Frame& frame);

}  // namespace harker
