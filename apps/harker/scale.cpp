#include "option_groups.h"

namespace harker::cli {

Command scale_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"scale",
          "Find the space group, scale and merge",
          "FILES",
          kIntensitiesHelp,
          {crystal_options(o), reference_options(o), repair_options(o), wavelength_option(o),
           resolution_options(o), frame_options(o), scale_options(o)},
          reporting(arguments, run_scale)};
}

}  // namespace harker::cli
