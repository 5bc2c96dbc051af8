#include "option_groups.h"

#include "harker/formats/bytes/text.h"
#include "harker/index/indexer.h"
#include "values.h"

namespace harker::cli {

using Text = const std::string&;

Option folder_option(Options& options) {
  return {"-o,--output", "DIR", "The folder for the results (default: harker-out)",
          [&](Text t) { options.output = t; }};
}

std::vector<Option> common_options(Arguments& arguments) {
  return {
      {"-j,--threads", "N", "Threads (default: one for each core)",
       [&](Text t) { arguments.threads = integer_from(t, 1, 4096); }},
      {"--device", "auto|cpu|cuda[:N]|opencl[:N]",
       "Where to compute (default: a GPU if there is one)",
       [&](Text t) { arguments.options.device = DeviceRequest::parse(lower_case(trimmed(t))); }},
      {"--memory", "GB", "The most memory to use",
       [&](Text t) { arguments.gigabytes = number_from(t, 0.01, 1e6); }},
      {"--no-gpu", "", "Hide all devices", [&](Text) { arguments.hides_devices = true; }},
      {"-q,--quiet", "", "Print only errors", [&](Text) { arguments.quiet = true; }}};
}

std::vector<Option> header_options(Options& options) {
  Overrides& o = options.overrides;
  const auto set_beam = [&](Text t) {
    const auto v = numbers_from(t, 2);
    o.beam_centre = {v[0], v[1]};
  };
  const auto set_axis = [&](Text t) {
    const auto v = numbers_from(t, 3);
    if (Vec3{v[0], v[1], v[2]}.length() == 0) throw InputError("is no direction");
    o.axis = {v[0], v[1], v[2]};
  };
  const auto set_medium = [&](Text t) {
    o.medium = medium_named(lower_case(trimmed(t)));
    if (!o.medium) throw InputError("must be air, helium or vacuum");
  };
  return {{"--geometry", "FILE",
           "The detector and beam, from a DIALS .expt, an XPARM.XDS or a CrystFEL .geom",
           [&](Text t) { options.geometry = t; }},
          {"--stills", "", "Take each frame as a still, whatever its header says",
           [&](Text) { options.stills.is_forced = true; }},
          {"--beam", "X,Y",
           "Where the direct beam hits, in pixels from the first one's outer corner", set_beam},
          {"--distance", "MM", "From the crystal to the detector's plane",
           [&](Text t) { o.distance = number_from(t, 1, 1e5); }},
          {"--axis", "X,Y,Z", "The rotation axis, in the imgCIF frame", set_axis},
          {"--wavelength", "A", "The wavelength",
           [&](Text t) { o.wavelength = number_from(t, 0.002, 50); }},
          {"--oscillation", "DEG", "The rotation during each frame",
           [&](Text t) { o.oscillation = number_from(t, 1e-4, 360); }},
          {"--pixel-size", "MM", "The side of a pixel",
           [&](Text t) { o.pixel_size = number_from(t, 1e-4, 10); }},
          {"--bandwidth", "X", "The wavelength's relative standard deviation",
           [&](Text t) { o.bandwidth = number_from(t, 0, 0.1); }},
          {"--gain", "X", "Counts for each photon or electron",
           [&](Text t) { o.gain = number_from(t, 1e-3, 1e5); }},
          {"--mask", "FILE", "A DIALS mask, or a CBF or TIFF image in which all but 0 masks",
           [&](Text t) { o.mask = t; }},
          {"--medium", "air|helium|vacuum", "What lies between crystal and detector", set_medium}};
}

std::vector<Option> wavelength_option(Options& options) {
  std::vector<Option> all = header_options(options);
  std::erase_if(all, [](const Option& option) { return option.names != "--wavelength"; });
  return all;
}

std::vector<Option> frame_options(Options& options) {
  Overrides& o = options.overrides;
  const auto exclude = [&](Text t) {
    for (const std::string_view range : split(t, ",")) {
      o.excluded_frames.push_back(frames_from(std::string(range)));
    }
  };
  return {{"--frames", "A-B", "Use only these frames", [&](Text t) { o.frames = frames_from(t); }},
          {"--exclude-frames", "A-B", "Leave these frames out (may be repeated)", exclude, true}};
}

std::vector<Option> resolution_options(Options& options) {
  const auto set = [&range = options.range](std::optional<double>& limit, Text t) {
    limit = number_from(t, 0.1, 1e4);
    if (range.d_min && range.d_max && *range.d_min >= *range.d_max) {
      throw InputError("--d-min must be under --d-max");
    }
  };
  return {{"--d-min", "A", "The high-resolution limit",
           std::bind_front(set, std::ref(options.range.d_min))},
          {"--d-max", "A", "The low-resolution limit",
           std::bind_front(set, std::ref(options.range.d_max))}};
}

std::vector<Option> crystal_options(Options& options) {
  return {{"--cell", "a,b,c,alpha,beta,gamma", "The known cell",
           [&](Text t) { options.known.cell = cell_from(t); }},
          {"--space-group", "NAME", "The known group: P43212, 'P 43 21 2' or 96",
           [&](Text t) { options.known.group = group_from(t); }}};
}

std::vector<Option> mask_options(Options& options) {
  return {{"--no-shadow-mask", "", "Do not look for the backstop's shadow",
           [&](Text) { options.find_shadows = false; }}};
}

std::vector<Option> spot_options(Options& options) {
  return {{"--spot-sigma", "X", "How far a strong pixel stands out (default: 3)",
           [&](Text t) { options.spot_sigma = number_from(t, 1, 100); }},
          {"--min-spot-size", "N", "The fewest pixels in a spot (default: 3; 2 on stills)",
           [&](Text t) { options.least_spot_pixels = integer_from(t, 1, 1000); }}};
}

std::vector<Option> index_options(Options& options) {
  std::string names = "auto";
  for (const std::string& name : indexer_names()) names += "|" + name;
  const auto set_indexer = [&](Text t) {
    options.indexer = lower_case(trimmed(t));
    choose_indexers({.name = options.indexer, .knows_cell = true});
  };
  return {{"--indexer", names, "How to search for the lattice", set_indexer},
          {"--max-cell", "A", "The longest edge to look for",
           [&](Text t) { options.max_cell = number_from(t, 5, 2000); }}};
}

std::vector<Option> still_index_options(Options& options) {
  StillRequest& s = options.stills;
  return {{"--min-spots", "N", "Stills: the fewest spots of a hit (default: 12)",
           [&](Text t) { s.least_spots = integer_from(t, 1, 2000); }},
          {"--max-crystals", "N", "Stills: the most crystals to find on one (default: 4)",
           [&](Text t) { s.most_crystals = integer_from(t, 1, 20); }},
          {"--fixed-geometry", "", "Stills: do not refine the detector",
           [&](Text) { s.refines_geometry = false; }}};
}

std::vector<Option> still_merge_options(Options& options) {
  StillRequest& s = options.stills;
  return {{"--no-post-refinement", "", "Stills: average the partials as they were measured",
           [&](Text) { s.post_refines = false; }},
          {"--stream", "", "Stills: also write a CrystFEL stream",
           [&](Text) { s.writes_stream = true; }},
          {"--resume", "", "Stills: go on from the batches that an earlier run saved",
           [&](Text) { s.resumes = true; }}};
}

std::vector<Option> repair_options(Options& options) {
  return {{"--no-repair", "",
           "Keep the header's axis and beam centre, and all frames, sweeps and rings",
           [&](Text) { options.repairs = false; }}};
}

std::vector<Option> reference_options(Options& options) {
  return {{"--reference", "FILE",
           "Adopt the cell, group, indexing and free flags of these merged data",
           [&](Text t) { options.reference = t; }}};
}

std::vector<Option> refine_options(Options& options) {
  return {{"--static-crystal", "", "Keep the crystal the same along the scan",
           [&](Text) { options.scan_varying = false; }}};
}

std::vector<Option> scale_options(Options& options) {
  return {{"--anomalous", "", "Keep Friedel mates apart in scaling and statistics",
           [&](Text) { options.anomalous = true; }}};
}

std::vector<Option> merged_options(Options& options) {
  const auto set_labels = [&](Text t) {
    const auto labels = split(t, ", ");
    options.model.labels.assign(labels.begin(), labels.end());
  };
  const auto set_probe = [&](Text t) {
    const std::string name = lower_case(t);
    if (name != "x-ray" && name != "electron") throw InputError("must be x-ray or electron");
    options.model.probe = name == "electron" ? Probe::electron : Probe::x_ray;
  };
  return {
      {"--labels", "F,SIGF", "The columns to use (default: the best that there are)", set_labels},
      {"--probe", "x-ray|electron", "What was scattered (default: by the wavelength)", set_probe}};
}

std::vector<Option> model_options(Options& options) {
  return {{"--model", "FILE", "A PDB or mmCIF model; repeat it for each part of a complex",
           [&](Text t) { options.model.models.emplace_back(t); }, true}};
}

std::vector<Option> search_options(Options& options) {
  ModelOptions& m = options.model;
  const auto add_identities = [&](Text t) {
    for (const std::string_view text : split(t, ", ")) {
      // Nobody means an identity of 1%, so what lies above 1 is a percentage.
      const double value = number_from(
          std::string(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0))), 0.01, 100);
      m.identities.push_back(value > 1 || text.ends_with('%') ? value / 100 : value);
    }
  };
  const auto add_copies = [&](Text t) {
    for (const std::string_view text : split(t, ", ")) {
      m.copies.push_back(integer_from(std::string(text), 1, 60));
    }
  };
  return {{"--identity", "X[,X...]", "Each model's sequence identity with the crystal (default: 1)",
           add_identities, true},
          {"--copies", "N[,N...]", "How many of each to place (default: as the data show)",
           add_copies, true},
          {"--try", "FILE", "Another model for the first part; the best is kept (may be repeated)",
           [&](Text t) { m.alternatives.emplace_back(t); }, true},
          {"--fixed", "FILE", "A part that is placed already", [&](Text t) { m.fixed = t; }}};
}

}  // namespace harker::cli
