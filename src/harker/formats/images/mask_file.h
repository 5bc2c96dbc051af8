#pragma once

#include <filesystem>
#include <functional>

#include "harker/experiment/detector.h"

namespace harker {

/// Adds the pixels for which is_masked(x, y) holds to the panel's rectangles.
void mask_where(Panel& panel, const std::function<bool(int, int)>& is_masked);

/// Adds a file's masked pixels to the panels' rectangles, where step files keep them. The file is a
/// DIALS mask, or a CBF or TIFF image in which any value but 0 masks. Faults are InputErrors.
void apply_mask_file(const std::filesystem::path& path, Detector& detector);

}  // namespace harker
