# harker_kernels(TARGET NAME SOURCE [DOUBLE] ) embeds a file of kernels in a library, as
# `const Program NAME_program`: as text for OpenCL and, where there is a CUDA toolkit, as PTX.
# DOUBLE marks one that uses double precision.

if(HARKER_CUDA)
  find_package(CUDAToolkit 11 QUIET)
endif()
if(CUDAToolkit_FOUND)
  # PTX for the oldest GPU that this toolkit knows; the driver translates it for newer ones.
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-arch OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(SORT known COMPARE NATURAL)
  list(GET known 0 oldest)
  set(HARKER_CUDA_ARCH ${oldest} CACHE STRING "The least compute capability, such as 75")
  message(STATUS "Found CUDA ${CUDAToolkit_VERSION}: kernels for compute_${HARKER_CUDA_ARCH}")
endif()

function(harker_kernels target name source)
  cmake_parse_arguments(PARSE_ARGV 3 arg DOUBLE "" "")
  set(stem ${PROJECT_BINARY_DIR}/kernels/${name})
  if(CUDAToolkit_FOUND)
    set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  add_custom_command(
    OUTPUT ${stem}.cpp
    BYPRODUCTS ${stem}.cu
    DEPFILE ${stem}.d
    DEPENDS ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DSOURCE=harker/${source}
      -DNAME=${name} -DSTEM=${stem} -DDOUBLE=${arg_DOUBLE} -DCC=${CMAKE_C_COMPILER} -DNVCC=${nvcc}
      -DARCH=${HARKER_CUDA_ARCH} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
    COMMENT "Embedding the ${name} kernels"
    VERBATIM)
  target_sources(${target} PRIVATE ${stem}.cpp)
  set_source_files_properties(${stem}.cpp PROPERTIES UNITY_GROUP kernels)
  set_property(GLOBAL APPEND PROPERTY HARKER_PROGRAMS ${name})
endfunction()
