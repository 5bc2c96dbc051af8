# See emulator.h. All of it goes into one folder, which the test puts first on the library path.
set(folder ${PROJECT_BINARY_DIR}/cuda_emulator)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${folder})

add_library(cuda_emulator MODULE driver.cpp groups.cpp)
set_target_properties(cuda_emulator PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
target_include_directories(cuda_emulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cuda_emulator PRIVATE ${CMAKE_DL_LIBS})
# A cuFFT with no functions, so that the transforms fall to the host.
add_custom_command(TARGET cuda_emulator POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${folder}/libcufft.so.12)

get_property(programs GLOBAL PROPERTY HARKER_PROGRAMS)
foreach(name IN LISTS programs)
  set(text ${PROJECT_BINARY_DIR}/kernels/${name}.cu)
  add_custom_command(
    OUTPUT ${name}.cpp
    DEPENDS harker_steps ${text}
    COMMAND sed -n -e "1i #include \"cuda_words.h\"" -e "1i #include \"${text}\""
      -e "s/^HK_KERNEL void \\([a-z_]*\\).*/EMULATE(\\1)/p" ${text} > ${name}.cpp
    VERBATIM)
  add_library(emulated_${name} MODULE ${name}.cpp)
  set_target_properties(emulated_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "")
  target_include_directories(emulated_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(emulated_${name} PRIVATE -O2 -w -fno-gnu-unique)
endforeach()

add_test(NAME cuda_emulated COMMAND harker_tests --gtest_filter=Device*)
set_tests_properties(cuda_emulated PROPERTIES
  ENVIRONMENT "LD_LIBRARY_PATH=${folder};OCL_ICD_VENDORS=/nowhere;HARKER_NEEDS_DEVICE=1" COST 100)
