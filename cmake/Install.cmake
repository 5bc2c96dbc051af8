# The installed CMake package, and harker_installed_library(TARGET NAME): a shared library that users
# link as harker::NAME. Each has all of harker_base, so a program needs only one of them.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Libraries in a conda environment, or elsewhere off the system's path, are found after installing too.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

function(harker_installed_library target name)
  set(symbols ${PROJECT_SOURCE_DIR}/cmake/exported_symbols.map)
  add_library(${target} SHARED $<TARGET_OBJECTS:harker_base> ${ARGN})
  add_library(harker::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} SOVERSION 0 LINK_DEPENDS ${symbols}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_options(${target} PRIVATE LINKER:--version-script=${symbols} LINKER:-z,defs)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${target} INTERFACE cxx_std_17)
  install(TARGETS ${target} EXPORT harker)
endfunction()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/harker)
set(version_file ${PROJECT_BINARY_DIR}/package/harker-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)
install(EXPORT harker NAMESPACE harker:: FILE harker-config.cmake DESTINATION ${package_folder})
install(FILES ${version_file} DESTINATION ${package_folder})
