#include "harker/core/version.h"

namespace harker {

const char* version() { return HARKER_VERSION; }

}  // namespace harker
