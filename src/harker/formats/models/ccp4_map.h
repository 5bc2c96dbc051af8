#pragma once

#include <filesystem>
#include <vector>

#include "harker/crystal/space_group.h"

namespace harker {

/// Writes a map of the whole unit cell. In `values` the index along a runs fastest.
void write_ccp4_map(const std::filesystem::path& path, const Cell& cell,
                    const std::array<int, 3>& size, std::vector<float> values,
                    const SpaceGroup& group = {});

}  // namespace harker
