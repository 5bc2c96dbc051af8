#pragma once

#include <filesystem>

#include "harker/experiment/detector.h"

namespace harker {

/// Adds a file's masked pixels to the panels' rectangles, where step files keep them. The file is a
/// DIALS mask, or a CBF or TIFF image in which any value but 0 masks. Faults are InputErrors.
void apply_mask_file(const std::filesystem::path& path, Detector& detector);

}  // namespace harker
