#pragma once

#include "harker/experiment/frame.h"

namespace harker {

/// Divides a panel at the rows and columns that are masked from edge to edge.
std::vector<Module> find_modules(const Panel& panel, const PixelMask& mask);

}  // namespace harker
