#pragma once

#include "harker/pipeline/log.h"
#include "harker/rebuild/finish.h"

namespace harker {

/// Logs what a user should know of a restrained refinement.
void log_finishing(const FinishedModel& finished, Log& log);

}  // namespace harker
