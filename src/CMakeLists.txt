function(harker_library name)
  list(TRANSFORM ARGN REPLACE "(.+)" "harker/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  if(CUDAToolkit_FOUND)
    list(FILTER sources EXCLUDE REGEX "device/no_cuda\\.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "device/cuda_[a-z]*\\.cpp$")
  endif()
  add_library(${name} STATIC)
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  harker_sources(${name} FILES ${sources})
endfunction()

# What a simulation code can link without HDF5 or any image code.
harker_library(harker_base core device periodic neighbors pme c)
target_link_libraries(harker_base
  PUBLIC fmt::fmt
  PRIVATE Eigen3::Eigen PkgConfig::FFTW TBB::tbb hwy::hwy harker_device_headers ${CMAKE_DL_LIBS})
harker_kernels(harker_base ordering device/ordering.cl)
harker_kernels(harker_base neighbors neighbors/neighbors.cl DOUBLE)
harker_kernels(harker_base single_mesh pme/mesh.cl)
harker_kernels(harker_base double_mesh pme/mesh.cl DOUBLE)
harker_kernels(harker_base direct pme/direct.cl DOUBLE)
# VkFFT is 30,000 lines that only write kernels: optimising them would take minutes.
set_source_files_properties(harker/device/opencl_fft.cpp
  PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(harker/core/version.cpp
  PROPERTIES COMPILE_DEFINITIONS HARKER_VERSION="${PROJECT_VERSION}")

# The same objects as harker_base, for other programs: find_package(harker), then harker::periodic.
harker_installed_library(harker_periodic periodic)
target_link_libraries(harker_periodic PRIVATE harker_base)
foreach(header core/error.h periodic/frames.h neighbors/neighbors.h pme/pme.h c/harker_periodic.h)
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES harker/${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/harker/${folder})
endforeach()
if(HARKER_PERIODIC_ONLY)
  return()
endif()

harker_library(harker_steps
  crystal experiment spots predict refine index integrate scale symmetry cluster stills model restraints
  model_refine rebuild dual_space molecule phasing diagnose mr simulate formats trials)
target_link_libraries(harker_steps
  PUBLIC harker_base
  PRIVATE BZip2::BZip2 harker_hdf5 PkgConfig::CBOR PkgConfig::DEFLATE PkgConfig::LZ4 PkgConfig::ZSTD TIFF::TIFF
          ZLIB::ZLIB harker_gemmi hwy::hwy nlohmann_json::nlohmann_json)
harker_kernels(harker_steps threshold spots/threshold.cl)
harker_kernels(harker_steps predict predict/predict.cl DOUBLE)
harker_kernels(harker_steps fft_search index/fft_search.cl)
harker_kernels(harker_steps samples index/samples.cl)
harker_kernels(harker_steps slices integrate/slices.cl)
harker_kernels(harker_steps chunk formats/codecs/chunk.cl)
harker_kernels(harker_steps density model/density.cl)
harker_kernels(harker_steps rotation mr/rotation.cl DOUBLE)
# The CIF header of gemmi 0.5 is not valid C++20 under Clang.
set_source_files_properties(harker/formats/bytes/cif_columns.cpp harker/formats/models/cif_structure.cpp
  PROPERTIES COMPILE_OPTIONS -std=c++17 SKIP_PRECOMPILE_HEADERS ON)
# gemmi cuts PDB lines to length on purpose.
target_compile_options(harker_steps PRIVATE -Wno-format-truncation)
# GCC 12 sees an overflow that is not there, in std::string as gemmi uses it.
set_source_files_properties(harker/crystal/space_group.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# These folders only direct the steps and word their results, and compile a third sooner at -O1.
# The pictures of frames are their only loops over pixels.
harker_library(harker report pipeline view live commands)
target_link_libraries(harker PUBLIC harker_steps PRIVATE
  nlohmann_json::nlohmann_json harker_httplib PkgConfig::ZMQ)
target_include_directories(harker SYSTEM PRIVATE ${CPPZMQ_INCLUDE_DIR})
target_compile_options(harker PRIVATE -O1)
set_source_files_properties(harker/report/pictures.cpp harker/view/binned_pixels.cpp
  PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
include(${PROJECT_SOURCE_DIR}/cmake/ReportPage.cmake)
harker_report_page(harker)
