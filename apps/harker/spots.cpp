#include "option_groups.h"

namespace harker::cli {

Command spots_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"spots",
          "Find spots, and write strong.refl",
          "IMAGES",
          kImagesHelp,
          {resolution_options(o), frame_options(o), header_options(o), mask_options(o),
           spot_options(o)},
          reporting(arguments, run_spots)};
}

}  // namespace harker::cli
