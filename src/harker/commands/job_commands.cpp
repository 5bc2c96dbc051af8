#include <set>

#include "harker/commands/command.h"
#include "harker/commands/option_values.h"
#include "harker/formats/bytes/text.h"
#include "harker/index/indexer.h"

namespace harker {
namespace {

using Text = const std::string&;

std::vector<Option> header_options(Options& options) {
  Overrides& o = options.import.overrides;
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
  return {
      {"--geometry", "FILE",
       "The detector and beam, from a DIALS .expt, an XPARM.XDS or a CrystFEL .geom",
       [&](Text t) { options.import.geometry = t; }},
      {"--stills", "", "Take each frame as a still, whatever its header says",
       [&](Text) { options.import.as_stills = true; }},
      {"--beam", "X,Y", "Where the direct beam hits, in pixels from the first one's outer corner",
       set_beam},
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
      {"--polarization", "F", "The fraction polarized horizontally: 0.5 for a laboratory source",
       [&](Text t) { o.polarization = number_from(t, 0, 1); }},
      {"--gain", "X", "Counts for each photon or electron",
       [&](Text t) { o.gain = number_from(t, 1e-3, 1e5); }},
      {"--mask", "FILE", "A DIALS mask, or a CBF or TIFF image in which all but 0 masks",
       [&](Text t) { o.mask = t; }},
      {"--medium", "air|helium|vacuum", "What lies between crystal and detector", set_medium}};
}

std::vector<Option> beam_options(Options& options) {
  std::vector<Option> all = header_options(options);
  std::erase_if(all, [](const Option& option) {
    return option.names != "--wavelength" && option.names != "--polarization";
  });
  return all;
}

std::vector<Option> frame_options(Options& options) {
  Overrides& o = options.import.overrides;
  const auto exclude = [&](Text t) {
    for (const std::string_view range : split(t, ",")) {
      o.excluded_frames.push_back(frames_from(std::string(range)));
    }
  };
  return {{"--frames", "A-B", "Use only these frames", [&](Text t) { o.frames = frames_from(t); }},
          {"--exclude-frames", "A-B", "Leave these frames out (may be repeated)", exclude, true}};
}

std::vector<Option> resolution_options(Options& options) {
  const auto set = [&range = options.import.range](std::optional<double>& limit, Text t) {
    limit = number_from(t, 0.1, 1e4);
    if (range.d_min && range.d_max && *range.d_min >= *range.d_max) {
      throw InputError("--d-min must be under --d-max");
    }
  };
  return {{"--d-min", "A", "The high-resolution limit",
           std::bind_front(set, std::ref(options.import.range.d_min))},
          {"--d-max", "A", "The low-resolution limit",
           std::bind_front(set, std::ref(options.import.range.d_max))}};
}

std::vector<Option> crystal_options(Options& options) {
  return {{"--cell", "a,b,c,alpha,beta,gamma", "The known cell, or a CrystFEL .cell file",
           [&](Text t) { options.import.known.cell = cell_from(t); }},
          {"--space-group", "NAME", "The known group: P43212, 'P 43 21 2' or 96",
           [&](Text t) { options.import.known.group = group_from(t); }}};
}

std::vector<Option> mask_options(Options& options) {
  return {{"--no-shadow-mask", "", "Do not look for the beamstop's shadow",
           [&](Text) { options.integration.spots.find_shadows = false; }}};
}

std::vector<Option> spot_finding_options(Options& options) {
  return {{"--spot-sigma", "X", "A strong pixel's threshold, in sigmas (default: 3)",
           [&](Text t) { options.integration.spots.sigma_strong = number_from(t, 1, 100); }},
          {"--min-spot-size", "N", "The fewest pixels in a spot (default: 3; 2 on stills)",
           [&](Text t) { options.integration.spots.min_pixels = integer_from(t, 1, 1000); }}};
}

std::vector<Option> index_options(Options& options) {
  std::string names = "auto";
  for (const std::string& name : indexer_names()) names += "|" + name;
  const auto set_indexer = [&](Text t) {
    options.integration.indexer = lower_case(trimmed(t));
    choose_indexers({.name = options.integration.indexer, .knows_cell = true});
  };
  return {{"--indexer", names, "How to search for the lattice", set_indexer},
          {"--max-cell", "A", "The longest edge to look for",
           [&](Text t) { options.integration.max_cell = number_from(t, 5, 2000); }}};
}

std::vector<Option> still_index_options(Options& options) {
  SerialOptions& s = options.integration.stills;
  return {{"--min-spots", "N", "Stills: the fewest spots of a hit (default: 12)",
           [&](Text t) { s.min_spots = integer_from(t, 1, 2000); }},
          {"--max-crystals", "N", "Stills: the most crystals to find on one (default: 4)",
           [&](Text t) { s.max_crystals = integer_from(t, 1, 20); }},
          {"--fixed-geometry", "", "Stills: do not refine the detector",
           [&](Text) { s.refines_geometry = false; }}};
}

std::vector<Option> still_merge_options(Options& options) {
  const auto set_pattern = [&](Text t) {
    const auto labels = split(t, ", ");
    if (labels.size() < 2) {
      throw InputError("needs a label for each frame of the cycle, as in dark,light");
    }
    options.merge.pattern.assign(labels.begin(), labels.end());
  };
  return {
      {"--no-post-refinement", "", "Stills: average the partials as they were measured",
       [&](Text) { options.merge.post_refines = false; }},
      {"--conditions", "FILE", "Stills: merge apart the frames that the file labels differently",
       [&](Text t) { options.merge.conditions = t; }},
      {"--pattern", "A,B[,C...]", "Stills: likewise, with labels that repeat from frame 1 on",
       set_pattern}};
}

std::vector<Option> occupancy_option(Options& options) {
  return {{"--occupancy", "X",
           "With a difference map, extrapolate from this changed fraction to all",
           [&](Text t) { options.model.occupancy = number_from(t, 0.01, 1); }}};
}

std::vector<Option> difference_options(Options& options) {
  const auto set_labels = [&](Text t) {
    const auto labels = split(t, ", ");
    options.model.reference_labels.assign(labels.begin(), labels.end());
  };
  return {{"--reference-labels", "F,SIGF", "The reference's columns (default: as --labels)",
           set_labels}};
}

std::vector<Option> still_run_options(Options& options) {
  SerialOptions& s = options.integration.stills;
  return {{"--stream", "", "Stills: also write a CrystFEL stream",
           [&](Text) { s.writes_stream = true; }},
          {"--resume", "", "Stills: go on from the batches that an earlier run saved",
           [&](Text) { s.resumes = true; }}};
}

std::vector<Option> repair_options(Options& options) {
  return {{"--no-repair", "",
           "Keep the header's axis and beam centre, and all frames, sweeps and rings",
           [&](Text) { options.integration.repairs = options.merge.repairs = false; }}};
}

std::vector<Option> reference_options(Options& options) {
  return {{"--reference", "FILE",
           "Adopt the cell, group, indexing and free flags of these merged data",
           [&](Text t) { options.import.reference = t; }}};
}

std::vector<Option> refine_options(Options& options) {
  return {{"--static-crystal", "", "Keep the crystal the same along the scan",
           [&](Text) { options.integration.scan_varying = false; }}};
}

std::vector<Option> scale_options(Options& options) {
  return {{"--anomalous", "", "Keep Friedel mates apart in scaling and statistics",
           [&](Text) { options.merge.anomalous = true; }}};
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

std::vector<Option> restraint_options(Options& options) {
  RefinementOptions& r = options.model.refinement;
  return {
      {"--ligand", "FILE", "The dictionary of a ligand to find, fit and refine (may be repeated)",
       [&](Text t) { r.ligands.emplace_back(t); }, true},
      {"--restraints", "FILE", "A dictionary for what the model holds (may be repeated)",
       [&](Text t) { r.restraints.emplace_back(t); }, true},
      {"--no-waters", "", "Neither add waters nor remove any",
       [&](Text) { r.builds_waters = false; }},
      {"--no-rebuild", "", "Try no other rotamers, and flip no peptides",
       [&](Text) { r.rebuilds = false; }},
      {"--no-twin", "", "Refine as if the crystal were no twin",
       [&](Text) { r.allows_twin = false; }}};
}

std::vector<Option> refine_model_options(Options& options) {
  std::vector<Option> all = restraint_options(options);
  all.insert(all.begin(), {"--refine-model", "", "Go on as refine-model does (--ligand implies it)",
                           [&](Text) { options.model.refinement.is_asked_for = true; }});
  return all;
}

int element_from(std::string_view symbol) {
  const int element = symbol.size() <= 2 ? element_of_symbol(std::string(symbol)) : 0;
  if (element == 0 || element > kLastElement) {
    throw InputError(std::string(symbol) + " is no element");
  }
  return element;
}

std::vector<Option> solve_options(Options& options) {
  const auto set = [&elements = options.ab_initio.elements](Text t) {
    std::set<int> all;
    // A formula's counts are passed over.
    for (const std::string_view symbol : split(t, ", 0123456789")) all.insert(element_from(symbol));
    if (all.empty() || *all.rbegin() == kHydrogen) {
      throw InputError("needs an element other than hydrogen");
    }
    elements.assign(all.begin(), all.end());
  };
  return {{"--elements", "C,H[,...]", "Solve a small molecule that has these elements", set}};
}

std::vector<Option> phase_options(Options& options) {
  AbInitioOptions& o = options.ab_initio;
  const auto set_scatterer = [&](Text t) {
    o.scatterer = element_from(trimmed(t));
    if (o.scatterer < kPhosphorus) {
      throw InputError("scatters too little anomalously: the lightest that will do is P");
    }
    options.merge.anomalous = true;
  };
  return {{"--scatterer", "ELEMENT", "Phase a protein by this element's anomalous signal",
           set_scatterer},
          {"--residues", "N", "The residues in the asymmetric unit (default: half is solvent)",
           [&](Text t) { o.residues = integer_from(t, 5, 1'000'000); }},
          {"--sequence", "FILE", "The sequence, which gives the residues and the sites",
           [&](Text t) { o.sequence = t; }}};
}

std::vector<Option> wavelength_option(Options& options) {
  std::vector<Option> all = beam_options(options);
  std::erase_if(all, [](const Option& option) { return option.names != "--wavelength"; });
  return all;
}

std::vector<Option> process_options(Options& options) {
  IntegrationOptions& o = options.integration;
  return {{"--step-files", "", "Also write each step's .expt and .refl",
           [&](Text) { o.step_files = true; }},
          {"--all-frames", "", "Look for spots on every frame of a long sweep, not in wedges first",
           [&](Text) { o.all_frames = true; }},
          {"--follow", "", "Keep pace with frames that are still being written",
           [&](Text) { o.follow = o.follow.value_or(60); }},
          {"--wait", "SECONDS", "Follow, and wait so long for a frame (default: 60)",
           [&](Text t) { o.follow = number_from(t, 0.1, 1e6); }}};
}

std::vector<Option> prediction_options(Options& options) {
  PredictionOptions& p = options.prediction;
  return {{"--mosaicity", "DEG", "The rocking curve's standard deviation (default: the file's)",
           [&](Text t) { p.mosaicity = number_from(t, 0, 10); }},
          {"--cutoff", "N", "Where the curve ends, in standard deviations (default: 3)",
           [&](Text t) { p.cutoff = number_from(t, 0.1, 10); }},
          {"--min-zeta", "X", "Leave out reflections nearer to the axis (default: 0.05)",
           [&](Text t) { p.min_zeta = number_from(t, 1e-3, 1); }},
          {"--partials", "", "Also write each frame's partials to partials.refl",
           [&](Text) { p.write_partials = true; }},
          {"--max-partials", "N", "Likewise, but only each frame's N best recorded",
           [&](Text t) { p.max_per_frame = integer_from(t, 1, 1'000'000'000); }}};
}

}  // namespace

std::vector<Option> common_options(JobArguments& arguments) {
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

void JobArguments::hide_devices_if_asked() {
  if (!hides_devices) return;
  if (options.device.kind == DeviceRequest::Kind::named) {
    throw InputError("the device " + options.device.text() +
                     " cannot be had: --no-gpu hides all devices");
  }
  options.device.kind = DeviceRequest::Kind::cpu;
}

std::vector<JobCommand> job_commands(Options& options) {
  const auto header = header_options(options), frames = frame_options(options),
             resolution = resolution_options(options), crystal = crystal_options(options),
             reference = reference_options(options), repair = repair_options(options),
             mask = mask_options(options), spots = spot_finding_options(options),
             index = index_options(options), still_index = still_index_options(options),
             refine = refine_options(options), scale = scale_options(options),
             model = model_options(options), search = search_options(options),
             merged = merged_options(options), still_merge = still_merge_options(options),
             occupancy = occupancy_option(options), finish = refine_model_options(options),
             wavelength = wavelength_option(options), elements = solve_options(options),
             phase = phase_options(options);
  const char* const images =
      "NXmx masters, frames, a folder, a template (x_####.cbf), a list (.lst), an XDS.INP or an "
      ".expt";
  return {
      {{"process",
        "From images to merged intensities and, with a model, to maps",
        "IMAGES",
        images,
        {model,
         search,
         finish,
         elements,
         phase,
         crystal,
         reference,
         repair,
         resolution,
         frames,
         scale,
         header,
         mask,
         spots,
         index,
         refine,
         still_index,
         still_merge,
         occupancy,
         still_run_options(options),
         process_options(options)}},
       run_process},
      {{"import", "Read the headers, and write imported.expt", "IMAGES", images, {frames, header}},
       run_import},
      {{"spots",
        "Find spots, and write strong.refl",
        "IMAGES",
        images,
        {resolution, frames, header, mask, spots}},
       run_spots},
      {{"index",
        "Find the lattice, and write indexed.expt and indexed.refl",
        "FILES",
        "imported.expt and strong.refl; or a text file of a cell and reciprocal vectors",
        {crystal, repair, frames, header, index, still_index}},
       run_index},
      {{"refine",
        "Refine the geometry, and write refined.expt and refined.refl",
        "FILES",
        "indexed.expt and indexed.refl",
        {frames, refine}},
       run_refine},
      {{"predict",
        "Predict the reflections, and write predicted.refl",
        "FILES",
        "An .expt file with a crystal",
        {resolution, frames, header, prediction_options(options)}},
       run_predict},
      {{"integrate",
        "Measure the reflections, and write integrated.expt and integrated.refl",
        "FILES",
        "refined.expt and refined.refl",
        {resolution, frames, header, mask, repair}},
       run_integrate},
      {{"symmetry",
        "Find the space group, and write symmetrized.expt and symmetrized.refl",
        "FILES",
        "Pairs of integrated .expt and .refl files",
        {crystal, reference, resolution, frames}},
       run_symmetry},
      {{"scale",
        "Sort, scale and merge integrated sweeps or stills",
        "FILES",
        "Pairs of integrated .expt and .refl files; XDS_ASCII.HKL, INTEGRATE.HKL, unmerged MTZ or "
        "SHELX HKLF 4 files; CrystFEL streams; or the output folders of stills",
        {model, search, finish, elements, phase, crystal, reference, repair, beam_options(options),
         resolution, frames, scale, still_merge, occupancy}},
       run_scale},
      {{"validate",
        "Hold a model against merged data: R factors, refinement, maps and blobs",
        "FILES",
        "Merged data (MTZ, mmCIF or Scalepack), then a model (PDB or mmCIF)",
        {model, merged, crystal, resolution}},
       run_validate},
      {{"mr",
        "Place models by molecular replacement, and go on as validate does",
        "FILES",
        "Merged data (MTZ, mmCIF or Scalepack), then a model (PDB or mmCIF) for each part",
        {model, search, finish, merged, wavelength, crystal, resolution}},
       run_mr},
      {{"refine-model",
        "Refine a placed model with restraints, add waters and fit ligands",
        "FILES",
        "Merged data (MTZ, mmCIF or Scalepack), then a model (PDB or mmCIF)",
        {model, restraint_options(options), merged, wavelength, crystal, resolution}},
       run_refine_model},
      {{"solve",
        "Solve and refine a small molecule, from its intensities and its elements",
        "FILES",
        "What scale takes, a CIF with its hkl inside, or merged data (MTZ, mmCIF or Scalepack)",
        {elements, merged, wavelength, crystal, resolution}},
       run_solve},
      {{"phase",
        "Phase a protein by its anomalous signal (SAD), and write the sites and a map",
        "FILES",
        "Merged data with Bijvoet pairs (MTZ, mmCIF or Scalepack), or what scale takes",
        {phase, {merged.front()}, wavelength, crystal, resolution}},
       run_phase},
      {{"difference",
        "Map the differences between two data sets, with a model's phases",
        "FILES",
        "Merged data, the merged data to subtract from them, and a model of the latter",
        {model, occupancy, merged, difference_options(options), crystal, resolution}},
       run_difference}};
}

}  // namespace harker
