#pragma once

#include <filesystem>

#include "harker/experiment/detector.h"

namespace harker {

/// Adds a file's masked pixels to each Panel::masked, so that step files keep them. The file is a
/// DIALS mask, or an image in which any value but 0 masks. Throws an InputError if it does not fit.
void apply_mask_file(const std::filesystem::path& path, Detector& detector);

}  // namespace harker
