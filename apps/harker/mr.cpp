#include "option_groups.h"

namespace harker::cli {

Command mr_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"mr",
          "Place models by molecular replacement, and go on as validate does",
          "FILES",
          "Merged data (MTZ, mmCIF or Scalepack), then a model (PDB or mmCIF) for each part",
          {model_options(o), search_options(o), merged_options(o), crystal_options(o),
           resolution_options(o)},
          reporting(arguments, run_mr)};
}

}  // namespace harker::cli
