file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(harker_program ${sources})
set_target_properties(harker_program PROPERTIES OUTPUT_NAME harker)
target_link_libraries(harker_program PRIVATE harker CLI11::CLI11)

include(GNUInstallDirs)
install(TARGETS harker_program)
