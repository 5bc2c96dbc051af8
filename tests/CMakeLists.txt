find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(harker_test_support STATIC)
harker_sources(harker_test_support FILES ${sources} PRECOMPILE <gtest/gtest.h>)
target_include_directories(harker_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(harker_test_support PUBLIC
  harker GTest::gtest BZip2::BZip2 harker_hdf5 PkgConfig::LZ4 PkgConfig::ZSTD TIFF::TIFF
  ZLIB::ZLIB hwy::hwy nlohmann_json::nlohmann_json)
# The tests' own code needs no speed, and compiles in half the time so.
target_compile_options(harker_test_support PUBLIC -O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(harker_tests)
harker_sources(harker_tests FILES ${sources} PRECOMPILE <gtest/gtest.h>)
target_link_libraries(harker_tests PRIVATE harker_test_support GTest::gtest_main)
add_dependencies(harker_tests harker_program)

add_executable(harker_fingerprints fingerprints/fingerprints.cpp)
target_link_libraries(harker_fingerprints PRIVATE harker_test_support)

include(GoogleTest)
gtest_discover_tests(harker_tests DISCOVERY_MODE PRE_TEST)

set_source_files_properties(support/files.cpp PROPERTIES COMPILE_DEFINITIONS
  "HARKER_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

if(HARKER_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(HARKER_MPI AND MPI_C_FOUND AND MPIEXEC_EXECUTABLE)
  target_compile_definitions(harker_tests PRIVATE "HARKER_MPIRUN=\"${MPIEXEC_EXECUTABLE}\"")
endif()

# With HARKER_SIMD=portable in its environment, ctest runs them all so.
add_test(NAME portable COMMAND harker_tests --gtest_filter=Integrate.*:Intensity.*:Survey.*:*.BandsOfRows*)
set_tests_properties(portable PROPERTIES ENVIRONMENT HARKER_SIMD=portable)

add_test(NAME layers COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-layers)

# Built here too, so that they are linted.
add_subdirectory(../examples examples)
if(NOT HARKER_SANITIZE)
  add_test(NAME installed_library
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed-library ${PROJECT_BINARY_DIR})
endif()

if(CUDAToolkit_FOUND)
  add_subdirectory(cuda_emulator)
endif()

if(HARKER_PYTHON)
  add_subdirectory(../python/tests python)
endif()
