#include "option_groups.h"

namespace harker::cli {

Command import_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {
      "import",    "Read the headers, and write imported.expt", "IMAGES",
      kImagesHelp, {frame_options(o), header_options(o)},       reporting(arguments, run_import)};
}

}  // namespace harker::cli
