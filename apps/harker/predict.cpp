#include "option_groups.h"
#include "values.h"

namespace harker::cli {

Command predict_command(Arguments& arguments) {
  Options& o = arguments.options;
  PredictionRequest& p = o.prediction;
  using Text = const std::string&;
  const std::vector<Option> own{
      {"--mosaicity", "DEG", "The rocking curve's standard deviation (default: the file's)",
       [&](Text t) { p.mosaicity = number_from(t, 0, 10); }},
      {"--cutoff", "N", "Where the curve ends, in standard deviations (default: 3)",
       [&](Text t) { p.cutoff = number_from(t, 0.1, 10); }},
      {"--min-zeta", "X", "Leave out reflections nearer to the axis (default: 0.05)",
       [&](Text t) { p.least_zeta = number_from(t, 1e-3, 1); }},
      {"--partials", "", "Also write each frame's partials to partials.refl",
       [&](Text) { p.write_partials = true; }},
      {"--max-partials", "N", "Likewise, but only each frame's N best recorded",
       [&](Text t) { p.most_per_frame = integer_from(t, 1, 1'000'000'000); }}};
  return {"predict",
          "Predict the reflections, and write predicted.refl",
          "FILES",
          "An .expt file with a crystal",
          {resolution_options(o), frame_options(o), header_options(o), own},
          reporting(arguments, run_predict)};
}

}  // namespace harker::cli
