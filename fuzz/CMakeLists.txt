# The readers under libFuzzer and the sanitizers. scripts/fuzz configures it, with clang. What they
# only call comes from the ordinary build, which saves compiling it all again.
cmake_minimum_required(VERSION 3.22)
project(harker_fuzz LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(root ${PROJECT_SOURCE_DIR}/..)
include(${root}/cmake/Dependencies.cmake)
include(${root}/cmake/FormatDependencies.cmake)

file(GLOB_RECURSE sources ${root}/src/harker/formats/*.cpp ${root}/src/harker/crystal/*.cpp)
# Writers and the readers of HDF5 are not fuzzed.
list(FILTER sources EXCLUDE REGEX "(_writer|/hdf5/[a-z]*|/nxmx_[a-z]*|/stream|/stream_master|/series_archive|/event_[a-z]*)\\.cpp$")
add_executable(harker_fuzz fuzz_parser.cpp ${sources}
  ${root}/src/harker/core/cell.cpp ${root}/src/harker/experiment/experiment.cpp
  ${root}/src/harker/experiment/detector.cpp ${root}/src/harker/scale/merged_data.cpp
  ${root}/tests/support/parsers.cpp ${root}/tests/support/samples.cpp
  ${root}/tests/support/frame_samples.cpp)
set_source_files_properties(
  ${root}/src/harker/formats/bytes/cif_columns.cpp ${root}/src/harker/formats/models/cif_structure.cpp
  PROPERTIES COMPILE_OPTIONS -std=c++17)
target_include_directories(harker_fuzz PRIVATE ${root}/src ${root}/tests)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=undefined)
set_property(SOURCE ${root}/src/harker/formats/reflections/mtz_file.cpp
  ${root}/src/harker/formats/models/model_reader.cpp ${root}/src/harker/formats/models/cif_structure.cpp
  ${root}/src/harker/formats/bytes/cif_columns.cpp
  APPEND PROPERTY COMPILE_OPTIONS -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/gemmi.ignore)
target_compile_options(harker_fuzz PRIVATE ${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -w)
# The libraries have these sources too, a folder to an object. The instrumented copies come first.
target_link_options(harker_fuzz PRIVATE ${sanitizers} -Wl,--allow-multiple-definition)
target_link_libraries(harker_fuzz PRIVATE
  ${root}/build/src/libharker.a ${root}/build/src/libharker_steps.a
  ${root}/build/src/libharker_base.a fmt::fmt BZip2::BZip2 harker_hdf5
  PkgConfig::CBOR PkgConfig::DEFLATE PkgConfig::LZ4 PkgConfig::ZSTD TIFF::TIFF ZLIB::ZLIB harker_gemmi hwy::hwy
  nlohmann_json::nlohmann_json PkgConfig::FFTW TBB::tbb ${CMAKE_DL_LIBS})
