find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The bindings need no speed, and compile sooner so.
add_compile_options(-O1)
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(harker_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(harker_python PROPERTIES UNITY_BUILD ${HARKER_UNITY})
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(harker_python PRIVATE harker_api)
# Another copy of gemmi or Eigen in the same process must not meet ours.
target_link_options(harker_python PRIVATE LINKER:--exclude-libs,ALL)

# With PYTHONPATH=build/site, `import harker` works without installing.
set(package ${PROJECT_BINARY_DIR}/site/harker)
set_target_properties(harker_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/harker harker/*.*)
foreach(file IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/harker/${file} ${package}/${file} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS harker_python DESTINATION harker COMPONENT wheel)
  install(TARGETS harker_program DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
