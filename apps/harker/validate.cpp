#include "option_groups.h"

namespace harker::cli {

Command validate_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"validate",
          "Hold a model against merged data: R factors, refinement, maps and blobs",
          "FILES",
          "Merged data (MTZ, mmCIF or Scalepack), then a model (PDB or mmCIF)",
          {model_options(o), merged_options(o), crystal_options(o), resolution_options(o)},
          reporting(arguments, run_validate)};
}

}  // namespace harker::cli
