# What the rest needs as well: the libraries for files, and for the command line.
find_package(BZip2 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
find_package(TIFF REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(CBOR REQUIRED IMPORTED_TARGET libcbor)
pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq)
find_path(CPPZMQ_INCLUDE_DIR zmq.hpp REQUIRED)

# Debian builds cpp-httplib as a library, with definitions that must match. Elsewhere it is a header.
add_library(harker_httplib INTERFACE)
pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
if(HTTPLIB_FOUND)
  target_link_libraries(harker_httplib INTERFACE PkgConfig::HTTPLIB)
else()
  find_package(httplib CONFIG REQUIRED)
  target_link_libraries(harker_httplib INTERFACE httplib::httplib)
endif()

# HDF5's library alone. HDF5::HDF5 also names the system's OpenSSL, which clashes with that of a
# conda environment on the same link line.
add_library(harker_hdf5 INTERFACE)
list(GET HDF5_C_LIBRARIES 0 hdf5_library)
target_link_libraries(harker_hdf5 INTERFACE ${hdf5_library})
target_include_directories(harker_hdf5 SYSTEM INTERFACE ${HDF5_INCLUDE_DIRS})
if(HDF5_VERSION VERSION_GREATER_EQUAL 2)
  target_compile_definitions(harker_hdf5 INTERFACE H5Dread_chunk_vers=1)
endif()

# gemmi 0.6 and later have a library and a CMake package. Debian 12's 0.5.7 is headers only.
add_library(harker_gemmi INTERFACE)
find_package(gemmi CONFIG QUIET)
if(TARGET gemmi::gemmi_cpp)
  target_link_libraries(harker_gemmi INTERFACE gemmi::gemmi_cpp)
  # conda-forge's build needs the C++ library that lies beside it, which may be newer than the system's.
  target_link_directories(harker_gemmi INTERFACE $<TARGET_FILE_DIR:gemmi::gemmi_cpp>)
  message(STATUS "Found gemmi: ${gemmi_DIR}")
else()
  find_path(GEMMI_INCLUDE_DIR gemmi/symmetry.hpp REQUIRED)
  target_include_directories(harker_gemmi SYSTEM INTERFACE ${GEMMI_INCLUDE_DIR})
  target_compile_definitions(harker_gemmi INTERFACE HARKER_GEMMI_HEADERS_ONLY)
  message(STATUS "Found gemmi: headers in ${GEMMI_INCLUDE_DIR}")
endif()
