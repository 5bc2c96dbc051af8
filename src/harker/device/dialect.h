// The dialect of kernels, and of the arithmetic that they share with the CPU: the subset of C that
// OpenCL C 1.2, CUDA and C++ all accept. This is the host's prelude; for a kernel the build puts
// cuda_prelude.cl or opencl_prelude.cl in its place. See docs/devices.md.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#define HK_BEGIN namespace harker {
#define HK_END }
#define HK_FUNCTION inline
#define HK_REAL_FUNCTION \
  template <class Real>  \
  inline
#define HK_STRUCT(name) struct name
#define HK_INTEGER(name, value) inline constexpr int name = (value)
#define HK_DOUBLE_CONSTANT(name, value) inline constexpr double name = (value)
#define HK_GLOBAL

namespace harker {

using std::atan2, std::ceil, std::cos, std::exp, std::fabs, std::floor, std::max, std::min,
    std::rint, std::sin, std::sqrt;

inline uint32_t float_bits(float value) { return std::bit_cast<uint32_t>(value); }
inline float bits_float(uint32_t bits) { return std::bit_cast<float>(bits); }

}  // namespace harker
