# What the periodic library needs. Every library comes from the system or a conda environment;
# nothing is downloaded here.

# A conda environment's compiler has a C library of its own, and cannot use the system's headers.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
cmake_path(GET compiler_folder PARENT_PATH compiler_prefix)
if(EXISTS ${compiler_prefix}/conda-meta)
  list(PREPEND CMAKE_PREFIX_PATH ${compiler_prefix})
  list(APPEND CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
endif()

find_package(PkgConfig REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(TBB REQUIRED)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3f fftw3)

# Vector code is compiled once for each of Highway's targets, so only these are kept: portable, AVX2,
# AVX-512 and NEON.
set(targets "HWY_SCALAR|HWY_EMU128|HWY_AVX2|HWY_AVX3|HWY_NEON")
if(hwy_VERSION VERSION_GREATER_EQUAL 1.0.4)
  string(APPEND targets "|HWY_NEON_WITHOUT_AES")
endif()
set_property(TARGET hwy::hwy APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(~(${targets}))")

# From version 12.2, <fmt/core.h> has fmt::format only on request.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  set_property(TARGET fmt::fmt APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS FMT_DEPRECATED_HEAVY_CORE)
endif()

# Headers only: the drivers and cuFFT are opened at run time.
include(${CMAKE_CURRENT_LIST_DIR}/Kernels.cmake)
add_library(harker_device_headers INTERFACE)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
target_include_directories(harker_device_headers SYSTEM INTERFACE ${OPENCL_INCLUDE_DIR})
find_path(VKFFT_INCLUDE_DIR vkFFT.h PATH_SUFFIXES vkFFT)
if(VKFFT_INCLUDE_DIR)
  target_include_directories(harker_device_headers SYSTEM INTERFACE ${VKFFT_INCLUDE_DIR})
  target_compile_definitions(harker_device_headers INTERFACE HARKER_HAS_VKFFT)
endif()
if(CUDAToolkit_FOUND)
  target_include_directories(harker_device_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(harker_device_headers INTERFACE HARKER_CUDA_ARCH=${HARKER_CUDA_ARCH})
endif()
