# Run by harker_kernels: joins a kernel file with the headers that it includes, puts each back end's
# prelude in front, compiles the CUDA text, and writes both into STEM.cpp.
cmake_minimum_required(VERSION 3.22)

# These are the host's side of the dialect.
set(seen harker/device/dialect.h harker/core/vector.h)
set(text "#include \"harker/device/shared_prelude.cl\"\n#include \"${SOURCE}\"")
while(text MATCHES "#include \"([^\"]+)\"")
  set(line "${CMAKE_MATCH_0}")
  set(header ${CMAKE_MATCH_1})
  set(included "")
  if(NOT header IN_LIST seen)
    list(APPEND seen ${header})
    file(READ ${ROOT}/${header} included)
  endif()
  string(FIND "${text}" "${line}" begin)
  string(LENGTH "${line}" length)
  math(EXPR end "${begin} + ${length}")
  string(SUBSTRING "${text}" 0 ${begin} before)
  string(SUBSTRING "${text}" ${end} -1 after)
  set(text "${before}${included}${after}")
endwhile()
string(REPLACE "#pragma once" "" text "${text}")

set(macros "#define HK_ON_DEVICE\n")
if(DOUBLE)
  string(APPEND macros "#define HK_DOUBLE\n")
endif()
foreach(backend opencl cuda)
  list(APPEND seen harker/device/${backend}_prelude.cl)
  file(READ ${ROOT}/harker/device/${backend}_prelude.cl prelude)
  set(${backend} "${macros}${prelude}${text}")
endforeach()

if(DOUBLE)
  # For devices without doubles; see device/lower_doubles.h.
  list(APPEND seen harker/device/soft_double.cl)
  file(READ ${ROOT}/harker/device/soft_double.cl soft_double)
  file(WRITE ${STEM}.soft.cl "#define HK_SOFT_DOUBLE\n${soft_double}${opencl}")
  execute_process(COMMAND ${CC} -E -P -undef -x c ${STEM}.soft.cl
    OUTPUT_VARIABLE preprocessed COMMAND_ERROR_IS_FATAL ANY)
endif()

file(WRITE ${STEM}.cu "${cuda}")
if(NVCC)
  # The CPU's arithmetic: no fused multiply-add, exact division and roots, and denormals kept.
  execute_process(
    COMMAND ${NVCC} --ptx -arch=compute_${ARCH} -std=c++17 -fmad=false -prec-div=true
      -prec-sqrt=true -ftz=false -diag-suppress=177 -Wno-deprecated-gpu-targets ${STEM}.cu
      -o ${STEM}.ptx
    COMMAND_ERROR_IS_FATAL ANY)
  file(READ ${STEM}.ptx ptx)
endif()

file(WRITE ${STEM}.cpp "#include \"harker/device/device.h\"
namespace harker {
extern const Program ${NAME}_program{\"${NAME}\", R\"hk(${opencl})hk\", R\"hk(${ptx})hk\", R\"hk(${preprocessed})hk\"};
}
")
list(TRANSFORM seen PREPEND ${ROOT}/)
list(TRANSFORM seen REPLACE " " "\\\\ ")
list(JOIN seen " " seen)
string(REPLACE " " "\\ " output "${STEM}.cpp")
file(WRITE ${STEM}.d "${output}: ${seen}\n")
