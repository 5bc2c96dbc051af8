// CBF frames with a miniCBF or imgCIF header (Bernstein and Hammersley 2006, International Tables
// G, chapter 2.3). The path is only for messages; faults are InputErrors.
#pragma once

#include <filesystem>

#include "harker/experiment/frame.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

inline bool is_cbf(ByteSpan start) { return as_text(start).starts_with("###CBF"); }

/// Needs only the start of the file. The scan is of this one frame.
SweepHeader read_cbf_header(const std::filesystem::path& path, ByteSpan content);

void read_cbf_pixels(const std::filesystem::path& path, ByteSpan content, Frame& frame);
/// A stream of rows; null unless they are byte-offset compressed. The content must outlive it.
std::unique_ptr<PixelStream> stream_cbf_pixels(const std::filesystem::path& path, ByteSpan content);

/// A miniCBF header can describe only one panel, normal to the beam, and a rotation axis along x.
void write_minicbf(const std::filesystem::path& path, const Experiment& experiment, int number,
                   const Frame& frame);

}  // namespace harker
