// The kernel dialect, for CUDA.
#include <stdint.h>

#define HK_BEGIN
#define HK_END
#define HK_FUNCTION static __device__ inline
#define HK_STRUCT(name) struct name
#define HK_INTEGER(name, value) constexpr int name = (value)
#define HK_DOUBLE_CONSTANT(name, value) constexpr double name = (value)
#define HK_KERNEL extern "C" __global__
#define HK_GLOBAL
#define HK_LOCAL
#define HK_SHARED __shared__

#define HK_GLOBAL_ID (blockIdx.x * blockDim.x + threadIdx.x)
#define HK_GROUP_ID (blockIdx.x)
#define HK_LOCAL_ID ((int)threadIdx.x)
#define HK_LOCAL_SIZE ((int)blockDim.x)
#define HK_BARRIER() __syncthreads()

#define float_bits __float_as_uint
#define bits_float __uint_as_float
#define double_bits(value) ((uint64_t)__double_as_longlong(value))

HK_FUNCTION uint32_t atomic_add_u32(uint32_t* sum, uint32_t value) { return atomicAdd(sum, value); }

HK_FUNCTION void atomic_max_u32(uint32_t* maximum, uint32_t value) { atomicMax(maximum, value); }

HK_FUNCTION void atomic_add_i64(int64_t* sum, int64_t value) {
  atomicAdd((unsigned long long*)sum, (unsigned long long)value);
}
