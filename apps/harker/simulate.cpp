#include <fmt/core.h>

#include "command.h"
#include "harker/formats/bytes/text.h"

namespace harker::cli {

Command simulate_command(Arguments& arguments) {
  SimulationOptions& s = arguments.simulation;
  using Text = const std::string&;
  const auto set_format = [&](Text t) {
    const std::array names{"nxmx", "cbf", "merged"};
    const auto* const found = std::ranges::find(names, lower_case(t));
    if (found == names.end()) throw InputError("must be nxmx, cbf or merged");
    arguments.image_format = static_cast<SimulatedFormat>(found - names.begin());
  };
  const std::vector<Option> own{
      {"--format", "nxmx|cbf|merged", "Images of either format, or an MTZ (default: nxmx)",
       set_format},
      {"--atoms", "N",
       "Take the intensities from an invented protein of this size; the cell grows to hold it",
       [&](Text t) { s.atoms = integer_from(t, 50, 20000); }},
      {"--copies", "N", "Its copies in the asymmetric unit (default: 1)",
       [&](Text t) { s.copies = integer_from(t, 1, 12); }},
      {"--ligand", "X", "The occupancy of its ligand (default: 1)",
       [&](Text t) { s.ligand = number_from(t, 0, 1); }},
      {"--structure-seed", "N", "For the intensities or the protein (default: 1)",
       [&](Text t) { s.structure_seed = integer_from(t, 0, 1'000'000'000); }},
      {"--cell", "a,b,c,alpha,beta,gamma", "Default: 58,58,38,90,90,90",
       [&](Text t) { s.cell = cell_from(t); }},
      {"--space-group", "NAME", "Default: P43212", [&](Text t) { s.group = group_from(t); }},
      {"--d-min", "A", "The resolution at the detector's edge (default: 2)",
       [&](Text t) { s.d_min = number_from(t, 0.3, 20); }},
      {"--wavelength", "A", "Default: 1; under 0.08 means electrons",
       [&](Text t) { s.wavelength = number_from(t, 0.01, 5); }},
      {"--frame-count", "N", "Default: 120", [&](Text t) { s.frames = integer_from(t, 1, 20000); }},
      {"--width", "DEG", "Each frame's rotation; 0 makes stills (default: 0.5)",
       [&](Text t) { s.width = parse_number(t) == 0 ? 0 : number_from(t, 0.001, 5); }},
      {"--hit-rate", "X", "The fraction of the stills that have crystals (default: 0.7)",
       [&](Text t) { s.hit_rate = number_from(t, 0, 1); }},
      {"--crystals", "N", "In each of those (default: 1)",
       [&](Text t) { s.crystals = integer_from(t, 1, 10); }},
      {"--pixels", "N", "The detector's side (default: 768)",
       [&](Text t) { s.pixels = integer_from(t, 64, 5000); }},
      {"--mosaicity", "DEG", "A standard deviation (default: 0.06)",
       [&](Text t) { s.mosaicity = number_from(t, 0, 2); }},
      {"--divergence", "DEG", "A standard deviation (default: 0.03)",
       [&](Text t) { s.divergence = number_from(t, 0, 1); }},
      {"--photons", "X", "In a low-resolution reflection (default: 150)",
       [&](Text t) { s.photons = number_from(t, 0, 1e4); }},
      {"--background", "X", "Photons in a pixel (default: 0.5)",
       [&](Text t) { s.background = number_from(t, 0, 1e4); }},
      {"--crack", "DEG", "A third of the crystal lies this far from the rest",
       [&](Text t) { s.flaws.crack = number_from(t, 0, 3); }},
      {"--twin", "X", "This fraction of the crystal is turned by 180 degrees about a",
       [&](Text t) { s.flaws.twin = number_from(t, 0, 0.5); }},
      {"--slip", "DEG", "The crystal slips half-way through",
       [&](Text t) { s.flaws.slip = number_from(t, 0, 3); }},
      {"--off-axis", "MM", "The crystal circles the rotation axis",
       [&](Text t) { s.flaws.off_axis = number_from(t, 0, 2); }},
      {"--moving-shadow", "X", "A shadow moves in over this fraction of the detector",
       [&](Text t) { s.flaws.shadow = number_from(t, 0, 1); }},
      {"--beam-dips", "N", "Two frames in every N have 40% of the beam",
       [&](Text t) { s.flaws.dip_period = integer_from(t, 4, 20000); }},
      {"--tracking", "N", "Every Nth frame is a defocused tracking image",
       [&](Text t) { s.flaws.tracking_period = integer_from(t, 2, 20000); }},
      {"--seed", "N", "For the orientation and the noise (default: 1)",
       [&](Text t) { s.seed = integer_from(t, 0, 1'000'000'000); }}};
  const std::vector<Option> sending{
      {"--send", "tcp://HOST:PORT", "Bind this address and send the frames, as a detector does",
       [&](Text t) { arguments.send.endpoint = t; }},
      {"--rate", "HZ", "Send so many frames a second (default: 100)",
       [&](Text t) { arguments.send.rate = number_from(t, 0.01, 1e6); }},
      {"--series", "N", "Send so many crystals (default: 1)",
       [&](Text t) { arguments.send.series = integer_from(t, 1, 1'000'000); }}};
  const auto run = [&] {
    if (!arguments.send.endpoint.empty()) {
      if (arguments.image_format != SimulatedFormat::nxmx) {
        throw InputError("--send writes no images, and so takes no --format");
      }
      send_simulation(s, arguments.send, arguments.options.output, [&](Text line) {
        if (!arguments.quiet) fmt::print("{}\n", line);
        std::fflush(stdout);
      });
      return 0;
    }
    if (arguments.send.series > 1) throw InputError("--series is for --send");
    const auto images = run_simulate(s, arguments.image_format, arguments.options.output);
    if (!arguments.quiet) {
      fmt::print("Wrote {}, with the truth{} beside it\n", images.string(),
                 s.atoms > 0 ? " and search.pdb" : "");
    }
    return 0;
  };
  return {{"simulate",
           "Make data whose intensities, or whose structure, is known",
           "",
           "",
           {own, sending}},
          run};
}

}  // namespace harker::cli
