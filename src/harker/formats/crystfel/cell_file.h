#pragma once

#include <filesystem>

#include "harker/core/cell.h"

namespace harker {

/// The cell in a CrystFEL unit cell file, whose lines are such as "a = 7.9 nm". Its centring need
/// not be read, since that is found from the data. Faults are InputErrors.
Cell read_cell_file(const std::filesystem::path& path);

}  // namespace harker
