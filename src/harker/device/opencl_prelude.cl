// The kernel dialect, for OpenCL C 1.2.
#pragma OPENCL FP_CONTRACT OFF

#if defined(HK_DOUBLE) && !defined(HK_SOFT_DOUBLE)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#elif !defined(HK_DOUBLE)
// A program that uses a double without being marked DOUBLE then fails to build on every device.
#define double this_program_must_be_marked_DOUBLE
#endif

#define uint8_t uchar
#define uint16_t ushort
#define int32_t int
#define uint32_t uint
#define int64_t long
#define uint64_t ulong

#define HK_BEGIN
#define HK_END
#define HK_FUNCTION static inline
#define HK_STRUCT(name)     \
  typedef struct name name; \
  struct name
#define HK_INTEGER(name, value) enum { name = (value) }
#define HK_DOUBLE_CONSTANT(name, value) __constant double name = (value)
#define HK_KERNEL __kernel
#define HK_GLOBAL __global
#define HK_LOCAL __local
#define HK_SHARED __local

#define HK_GLOBAL_ID ((uint32_t)get_global_id(0))
#define HK_GROUP_ID ((uint32_t)get_group_id(0))
#define HK_LOCAL_ID ((int)get_local_id(0))
#define HK_LOCAL_SIZE ((int)get_local_size(0))
#define HK_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define float_bits as_uint
#define bits_float as_float
#define double_bits as_ulong

HK_FUNCTION uint32_t atomic_add_u32(HK_GLOBAL uint32_t* sum, uint32_t value) {
  return atomic_add(sum, value);
}

HK_FUNCTION void atomic_max_u32(HK_GLOBAL uint32_t* maximum, uint32_t value) {
  atomic_max(maximum, value);
}

// Adds in 32-bit halves, since 64-bit atomics are optional. Each carry is added once, in any order.
HK_FUNCTION void atomic_add_i64(HK_GLOBAL int64_t* sum, int64_t value) {
  HK_GLOBAL uint32_t* halves = (HK_GLOBAL uint32_t*)sum;
  const uint32_t low = (uint32_t)value;
  const uint32_t carry = atomic_add(halves, low) + low < low;
  const uint32_t high = (uint32_t)((uint64_t)value >> 32) + carry;
  if (high != 0) atomic_add(halves + 1, high);
}
