set(pytest ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider)
set(paths PYTHONPATH=set:${PROJECT_BINARY_DIR}/site PATH=path_list_prepend:${PROJECT_BINARY_DIR})

set(live ${CMAKE_CURRENT_SOURCE_DIR}/test_live.py ${CMAKE_CURRENT_SOURCE_DIR}/test_view.py)
list(TRANSFORM live PREPEND --ignore= OUTPUT_VARIABLE without_live)
add_test(NAME python COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR} ${without_live})
add_test(NAME python_live COMMAND ${pytest} ${live})
set_tests_properties(python python_live PROPERTIES ENVIRONMENT_MODIFICATION "${paths}" COST 50)

if(TARGET cuda_emulator)
  add_test(NAME python_cuda_emulated COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_device_arrays.py)
  set_tests_properties(python_cuda_emulated PROPERTIES ENVIRONMENT_MODIFICATION "${paths}"
    ENVIRONMENT "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cuda_emulator;HARKER_EMULATES_CUDA=1")
endif()
