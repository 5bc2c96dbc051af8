#pragma once

#include "harker/pipeline/dataset.h"

namespace harker {

/// Imports a sweep that is still being written, and finds its spots as the frames come. It waits up
/// to `patience` seconds for each frame.
Dataset follow_images(const std::vector<std::filesystem::path>& inputs, double patience,
                      const ImportOptions& import_options, const SpotFindingOptions& options,
                      Context& context);

}  // namespace harker
