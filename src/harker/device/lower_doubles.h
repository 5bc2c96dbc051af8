#pragma once

#include <string>
#include <string_view>

namespace harker {

/// Rewrites preprocessed OpenCL C so that it needs no double precision: a double becomes the ulong
/// of its bits, and arithmetic on it becomes calls of soft_double.cl, which must come first in the
/// source. OpenCL C has no operator overloading, so this is what lets one source of kernels serve
/// every device, with the same layouts and the same bits.
///
/// It reads the C that our kernels use, and throws std::logic_error for any other.
std::string lower_doubles(std::string_view source);

}  // namespace harker
