#pragma once

#include <memory>

#include "harker/pipeline/ranks.h"

namespace harker::cli {

/// The processes that mpirun or srun started together with this one; null if it is alone. An
/// InputError if there are several and the program was built without MPI. One that goes without
/// having left ends them all, with status 2.
std::unique_ptr<Ranks> join_ranks();

}  // namespace harker::cli
