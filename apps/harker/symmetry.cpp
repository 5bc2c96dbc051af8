#include "option_groups.h"

namespace harker::cli {

Command symmetry_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"symmetry",
          "Find the space group, and write symmetrized.expt and symmetrized.refl",
          "FILES",
          "Pairs of integrated .expt and .refl files",
          {crystal_options(o), reference_options(o), resolution_options(o), frame_options(o)},
          reporting(arguments, run_symmetry)};
}

}  // namespace harker::cli
