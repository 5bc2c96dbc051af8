# harker_precompile(TARGET [HEADER...]) parses once, for a whole target, the headers that most files include.
# They would take two fifths of a typical file's time.
function(harker_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <bit> <cmath> <cstdint> <cstring> <filesystem> <functional> <map> <memory> <mutex>
    <numeric> <optional> <set> <span> <string> <utility> <vector> <fmt/core.h> ${ARGN})
endfunction()
