#pragma once

#include "harker/pipeline/context.h"

namespace harker {

/// Names the options of `process` that were given, but do nothing for this kind of data or without
/// a model.
void note_unused_options(const Options& options, bool are_stills, Log& log);

}  // namespace harker
