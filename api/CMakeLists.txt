# harker/harker.h. The Python module links these same objects.
add_library(harker_api OBJECT jobs.cpp)
target_include_directories(harker_api PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(harker_api PUBLIC harker)
target_compile_options(harker_api PRIVATE -O1)

harker_installed_library(harker_shared harker)
set_target_properties(harker_shared PROPERTIES OUTPUT_NAME harker)
target_link_libraries(harker_shared PRIVATE harker_api)
target_include_directories(harker_shared INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
install(FILES harker/harker.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/harker)
install(FILES ../src/harker/core/version.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/harker/core)
