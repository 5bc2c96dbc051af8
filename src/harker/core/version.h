#pragma once

#include <string>

namespace harker {

/// Such as "0.1.0".
const char* version();
/// What this build can compute on, a line each.
std::string back_end_list();

}  // namespace harker
