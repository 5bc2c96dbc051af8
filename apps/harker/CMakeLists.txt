# Nothing here computes, and it compiles sooner so.
add_compile_options(-O1)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(harker_program)
harker_sources(harker_program FILES ${sources})
set_target_properties(harker_program PROPERTIES OUTPUT_NAME harker)
target_link_libraries(harker_program PRIVATE harker CLI11::CLI11)

# Only the program knows MPI, so that the library loads without it.
if(HARKER_MPI)
  find_package(MPI COMPONENTS C)
endif()
if(HARKER_MPI AND MPI_C_FOUND)
  target_link_libraries(harker_program PRIVATE MPI::MPI_C)
  target_include_directories(harker_program SYSTEM PRIVATE ${MPI_C_INCLUDE_DIRS})
  set_source_files_properties(launch.cpp PROPERTIES
    COMPILE_DEFINITIONS "HARKER_HAS_MPI;OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX")
endif()

install(TARGETS harker_program)
