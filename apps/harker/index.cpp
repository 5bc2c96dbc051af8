#include "option_groups.h"

namespace harker::cli {

Command index_command(Arguments& arguments) {
  Options& o = arguments.options;
  return {"index",
          "Find the lattice, and write indexed.expt and indexed.refl",
          "FILES",
          "imported.expt and strong.refl; or a text file of a cell and reciprocal vectors",
          {crystal_options(o), repair_options(o), frame_options(o), header_options(o),
           index_options(o), still_index_options(o)},
          reporting(arguments, run_index)};
}

}  // namespace harker::cli
