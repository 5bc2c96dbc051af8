#pragma once

#include <array>
#include <cstdint>

namespace harker {

enum class SolutionVerdict : uint8_t { solved, doubtful, unsolved };
inline constexpr std::array kSolutionVerdictNames{"solved", "doubtful", "unsolved"};

}  // namespace harker
