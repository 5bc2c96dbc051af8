# harker_sources(TARGET [FILES...] [PRECOMPILE HEADER...]) gives a target its sources, arranged for a
# short build. Headers take most of a typical file's time, so in a unity build each folder is
# compiled as one unit, and the headers that most files include are precompiled.
function(harker_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;PRECOMPILE")
  target_sources(${target} PRIVATE ${arg_FILES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${HARKER_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(file IN LISTS arg_FILES)
    # A file with Highway's dispatch includes itself once for each instruction set, and stays apart.
    file(STRINGS ${file} dispatch REGEX "hwy/foreach_target.h")
    if(NOT dispatch)
      cmake_path(GET file PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <bit> <cmath> <cstdint> <cstring> <filesystem> <functional> <map> <memory> <mutex>
    <numeric> <optional> <set> <span> <string> <utility> <vector> <fmt/core.h> ${arg_PRECOMPILE})
  # GCC takes a type in an unnamed namespace of an included source file for one in a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()
