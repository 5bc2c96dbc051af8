set(pytest ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider)
set(paths PYTHONPATH=set:${PROJECT_BINARY_DIR}/site PATH=path_list_prepend:${PROJECT_BINARY_DIR})

set(live ${CMAKE_CURRENT_SOURCE_DIR}/test_live.py ${CMAKE_CURRENT_SOURCE_DIR}/test_view.py)
set(many ${CMAKE_CURRENT_SOURCE_DIR}/test_wedges.py ${CMAKE_CURRENT_SOURCE_DIR}/test_serial.py)
set(apart ${live} ${many})
list(TRANSFORM apart PREPEND --ignore=)
add_test(NAME python COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR} ${apart})
add_test(NAME python_many COMMAND ${pytest} ${many})
add_test(NAME python_live COMMAND ${pytest} ${live})
set_tests_properties(python python_live python_many PROPERTIES ENVIRONMENT_MODIFICATION "${paths}" COST 50)

if(TARGET cuda_emulator)
  add_test(NAME python_cuda_emulated COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_device_arrays.py)
  set_tests_properties(python_cuda_emulated PROPERTIES ENVIRONMENT_MODIFICATION "${paths}"
    ENVIRONMENT "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cuda_emulator;HARKER_EMULATES_CUDA=1")
endif()

if(HARKER_MPI AND MPIEXEC_EXECUTABLE)
  set_tests_properties(python_many PROPERTIES ENVIRONMENT HARKER_MPIRUN=${MPIEXEC_EXECUTABLE})
endif()
