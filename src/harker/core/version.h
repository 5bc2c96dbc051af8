#pragma once

namespace harker {

/// Such as "0.1.0".
const char* version();

}  // namespace harker
