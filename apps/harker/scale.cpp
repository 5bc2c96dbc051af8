#include "option_groups.h"

namespace harker::cli {

Command scale_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"scale",
          "Find the space group, scale and merge",
          "FILES",
          "Pairs of integrated .expt and .refl files",
          {crystal_options(o), resolution_options(o), frame_options(o), scale_options(o)},
          reporting(arguments, run_scale)};
}

}  // namespace harker::cli
