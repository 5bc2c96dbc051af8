#pragma once

#include <functional>
#include <vector>

namespace harker {

/// Runs unlike jobs at once, so that one's serial parts overlap the others' work. Of those parts,
/// only the longest job's are left out of seconds_in_parallel(). The first job's error comes first.
void side_by_side(const std::vector<std::function<void()>>& jobs);

}  // namespace harker
