#pragma once

#include <filesystem>
#include <vector>

#include "harker/crystal/space_group.h"

namespace harker {

/// A whole cell, with the points along a running fastest.
void write_ccp4_map(const std::filesystem::path& path, const Cell& cell,
                    const std::array<int, 3>& size, std::vector<float> values,
                    const SpaceGroup& group = {});

}  // namespace harker
