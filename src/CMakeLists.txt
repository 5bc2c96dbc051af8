function(harker_library name)
  list(TRANSFORM ARGN REPLACE "(.+)" "harker/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  if(CUDAToolkit_FOUND)
    list(FILTER sources EXCLUDE REGEX "device/no_cuda\\.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "device/cuda_[a-z]*\\.cpp$")
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

# What a simulation code can link without HDF5 or any image code.
harker_library(harker_base core device)
target_link_libraries(harker_base
  PUBLIC fmt::fmt
  PRIVATE Eigen3::Eigen PkgConfig::FFTW TBB::tbb harker_device_headers ${CMAKE_DL_LIBS})
harker_kernels(harker_base ordering device/ordering.cl)
# VkFFT is 30,000 lines that only write kernels: optimising them would take minutes.
set_source_files_properties(harker/device/opencl_fft.cpp PROPERTIES COMPILE_OPTIONS -O0)

harker_library(harker
  crystal experiment spots predict refine index integrate scale symmetry simulate formats report
  pipeline)
target_link_libraries(harker
  PUBLIC harker_base
  PRIVATE BZip2::BZip2 harker_hdf5 PkgConfig::LZ4 PkgConfig::ZSTD TIFF::TIFF ZLIB::ZLIB harker_gemmi
          hwy::hwy nlohmann_json::nlohmann_json)
harker_kernels(harker threshold spots/threshold.cl)
harker_kernels(harker predict predict/predict.cl DOUBLE)
harker_kernels(harker fft_search index/fft_search.cl)
harker_kernels(harker slices integrate/slices.cl)
harker_kernels(harker chunk formats/chunk.cl)
set_source_files_properties(harker/formats/cif_columns.cpp PROPERTIES COMPILE_OPTIONS -std=c++17)
set_source_files_properties(harker/core/version.cpp
  PROPERTIES COMPILE_DEFINITIONS HARKER_VERSION="${PROJECT_VERSION}")
