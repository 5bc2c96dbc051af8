function(harker_library name)
  list(TRANSFORM ARGN REPLACE "(.+)" "harker/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

# What a simulation code can link without HDF5 or any image code.
harker_library(harker_base core)
target_link_libraries(harker_base
  PUBLIC fmt::fmt
  PRIVATE Eigen3::Eigen PkgConfig::FFTW TBB::tbb)

harker_library(harker
  crystal experiment spots predict refine index integrate scale symmetry simulate formats report
  pipeline)
target_link_libraries(harker
  PUBLIC harker_base
  PRIVATE BZip2::BZip2 harker_hdf5 PkgConfig::LZ4 PkgConfig::ZSTD TIFF::TIFF ZLIB::ZLIB harker_gemmi
          hwy::hwy nlohmann_json::nlohmann_json)
set_source_files_properties(harker/formats/cif_columns.cpp PROPERTIES COMPILE_OPTIONS -std=c++17)
set_source_files_properties(harker/core/version.cpp
  PROPERTIES COMPILE_DEFINITIONS HARKER_VERSION="${PROJECT_VERSION}")
