#pragma once

#include <functional>
#include <vector>

namespace harker {

/// Runs different jobs at once, so that one's serial parts overlap the others' work. Only the
/// longest serial part is left out of seconds_in_parallel(). If several throw, the earliest in the
/// list wins.
void side_by_side(const std::vector<std::function<void()>>& jobs);

}  // namespace harker
