#include "option_groups.h"

namespace harker::cli {

Command integrate_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"integrate",
          "Measure the reflections, and write integrated.expt and integrated.refl",
          "FILES",
          "refined.expt and refined.refl",
          {resolution_options(o), frame_options(o), header_options(o), mask_options(o),
           repair_options(o)},
          reporting(arguments, run_integrate)};
}

}  // namespace harker::cli
