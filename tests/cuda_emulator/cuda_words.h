// The CUDA keywords and built-ins that the prelude uses, for compiling kernels as C++.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "emulator.h"

static harker::emulator::Thread running;

#define __device__
#define __global__
#define __shared__ static
#define threadIdx running.local_id
#define blockIdx running.group
#define blockDim running.group_size
#define __syncthreads running.barrier
#define __float_as_uint std::bit_cast<uint32_t, float>
#define __uint_as_float std::bit_cast<float, uint32_t>
#define __double_as_longlong std::bit_cast<int64_t, double>

using std::ceil, std::cos, std::erfc, std::exp, std::fabs, std::floor, std::rint, std::sin,
    std::sqrt;

template <class A, class B>
auto min(A a, B b) {
  return b < a ? b : a;
}
template <class A, class B>
auto max(A a, B b) {
  return a < b ? b : a;
}
template <class T>
T atomicAdd(T* sum, T value) {
  return std::exchange(*sum, *sum + value);
}
template <class T>
void atomicMax(T* maximum, T value) {
  *maximum = max(*maximum, value);
}

template <auto kKernel>
struct Emulated;

template <class... Parameters, void (*kKernel)(Parameters...)>
struct Emulated<kKernel> {
  static void run(void** arguments) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      kKernel(*static_cast<Parameters*>(arguments[kIndex])...);
    }(std::index_sequence_for<Parameters...>());
  }
  static constexpr std::array<unsigned, sizeof...(Parameters) + 1> kSizes{sizeof(Parameters)...};
};

#define EMULATE(name)                                                                     \
  extern "C" const harker::emulator::Entry emulated_##name{&running, Emulated<name>::run, \
                                                           Emulated<name>::kSizes.data()};
