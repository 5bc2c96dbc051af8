# A project of its own, against an installed Harker: cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(harker_examples LANGUAGES C CXX)

if(NOT TARGET harker::periodic)
  find_package(harker REQUIRED)
endif()
add_executable(rock_salt_cpp rock_salt.cpp)
add_executable(rock_salt_c rock_salt.c)
target_link_libraries(rock_salt_cpp PRIVATE harker::periodic)
target_link_libraries(rock_salt_c PRIVATE harker::periodic)

# An installation may have only the periodic part.
if(TARGET harker::harker)
  add_executable(process_sweep process_sweep.cpp)
  target_link_libraries(process_sweep PRIVATE harker::harker)
endif()
