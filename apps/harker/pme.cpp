#include <fmt/core.h>

#include "atom_options.h"
#include "harker/formats/bytes/text.h"

namespace harker::cli {

Command pme_command(Arguments& arguments) {
  PmeCommand& p = arguments.pme;
  using Text = const std::string&;
  const auto set_charges = [&](Text t) {
    for (const std::string_view entry : split(t, ",;")) {
      const auto parts = split(entry, "= \t");
      if (parts.size() != 2) throw InputError("must be like Na=1,Cl=-1");
      const double charge = number_from(std::string(parts[1]), -1000, 1000);
      if (!p.charges.emplace(parts[0], charge).second) {
        throw InputError(fmt::format("names {} twice", parts[0]));
      }
    }
  };
  const auto set_grid = [&](Text t) {
    const auto sides = split(t, ", xX");
    if (sides.size() != 1 && sides.size() != 3) throw InputError("must be one number, or three");
    for (size_t i = 0; i < 3; ++i) {
      p.fixed.grid[i] = integer_from(std::string(sides[i % sides.size()]), 4, 100000);
    }
  };
  const auto set_precision = [&](Text t) {
    p.is_single = lower_case(t) == "single";
    if (!p.is_single && lower_case(t) != "double") throw InputError("must be single or double");
  };
  const std::vector<Option> own{
      {"--tolerance", "X", "The forces' relative RMS error (default: 1e-5)",
       [&](Text t) { p.tolerance = number_from(t, 1e-10, 0.1); }},
      {"--charges", "NAME=Q,...", "Charges by name or element, such as Na=1,Cl=-1", set_charges,
       true},
      {"--exclude", "FILE", "Pairs 'i j [scale]' whose direct interaction is dropped or scaled",
       [&](Text t) { p.exclude = t; }},
      {"--slab", "", "Sum a slab that repeats along a and b only", [&](Text) { p.is_slab = true; }},
      {"--json", "", "Print the results as JSON", [&](Text) { arguments.as_json = true; }},
      {"--forces", "FILE", "Write each atom's force, in kJ/mol/A", [&](Text t) { p.forces = t; }},
      {"--potentials", "FILE", "Write the potential at each atom, in kJ/mol/e",
       [&](Text t) { p.potentials = t; }},
      {"--map", "FILE", "Write the potential as a CCP4 map, in kJ/mol/e",
       [&](Text t) { p.map = t; }},
      {"--map-blur", "A", "The charges' standard deviation in that map (default: 1)",
       [&](Text t) { p.map_blur = number_from(t, 0.05, 100); }},
      {"--alpha", "1/A", "The splitting parameter",
       [&](Text t) { p.fixed.alpha = number_from(t, 1e-6, 1e3); }},
      {"--cutoff", "A", "Where the direct sum ends",
       [&](Text t) { p.fixed.cutoff = number_from(t, 1e-3, 1e6); }},
      {"--grid", "N[,N,N]", "The mesh's points along a, b and c", set_grid},
      {"--order", "N", "Of the splines, 4 to 8",
       [&](Text t) { p.fixed.order = integer_from(t, 4, 8); }},
      {"--precision", "single|double", "Of the mesh (default: double)", set_precision}};
  const auto run = [&] {
    std::vector<std::string> notes;
    const auto frames = run_pme(atom_input(arguments, &notes), p);
    if (arguments.as_json || !arguments.quiet) {
      fmt::print("{}", arguments.as_json ? pme_json(frames, notes) : pme_summary(frames));
    }
    return 0;
  };
  return {{"pme",
           "Sum the electrostatics of a periodic cell",
           "FILE",
           kAtomFileHelp,
           {own, atom_options(arguments)}},
          run,
          false};
}

}  // namespace harker::cli
