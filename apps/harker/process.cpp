#include "option_groups.h"
#include "values.h"

namespace harker::cli {

Command process_command(Arguments& arguments) {
  Options& o = arguments.options;
  const std::vector<Option> own{
      {"--step-files", "", "Also write each step's .expt and .refl",
       [&](const std::string&) { o.step_files = true; }},
      {"--all-frames", "", "Look for spots on every frame of a long sweep, not in wedges first",
       [&](const std::string&) { o.all_frames = true; }},
      {"--follow", "", "Start on a sweep that is still being written",
       [&](const std::string&) { o.follow = o.follow.value_or(60); }},
      {"--wait", "SECONDS", "Follow, and wait so long for a frame (default: 60)",
       [&](const std::string& t) { o.follow = number_from(t, 0.1, 1e6); }}};
  return {"process",
          "From images to merged intensities and, with a model, to maps",
          "IMAGES",
          kImagesHelp,
          {model_options(o), search_options(o), crystal_options(o), reference_options(o),
           repair_options(o), resolution_options(o), frame_options(o), scale_options(o),
           header_options(o), mask_options(o), spot_options(o), index_options(o), refine_options(o),
           still_index_options(o), still_merge_options(o), own},
          reporting(arguments, run_process)};
}

}  // namespace harker::cli
