#include "option_groups.h"

namespace harker::cli {

Command refine_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"refine",
          "Refine the geometry, and write refined.expt and refined.refl",
          "FILES",
          "indexed.expt and indexed.refl",
          {frame_options(o), refine_options(o)},
          reporting(arguments, run_refine)};
}

}  // namespace harker::cli
