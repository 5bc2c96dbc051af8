#include <iostream>

#include "atom_options.h"
#include "harker/formats/bytes/text.h"

namespace harker::cli {

Command neighbors_command(Arguments& arguments) {
  NeighborCommand& n = arguments.neighbors;
  using Text = const std::string&;
  const auto set_only = [&](Text t) {
    for (const std::string_view name : split(t, ", ")) n.only.emplace_back(name);
  };
  const std::vector<Option> own{
      {"-k,--nearest", "K", "Each atom's K nearest other atoms",
       [&](Text t) { n.k = integer_from(t, 1, 1'000'000'000); }},
      {"--cutoff", "A", "Or every image of every atom that is nearer than this",
       [&](Text t) { n.cutoff = number_from(t, 1e-9, 1e12); }},
      {"--half", "", "List each pair once", [&](Text) { n.half = true; }},
      {"--vectors", "", "Add the vector from i to j", [&](Text) { n.vectors = true; }},
      {"--only", "NAME,...", "Leave out all atoms but those of these names or elements", set_only,
       true},
      {"--bin-size", "A", "The width of the bins; it changes only the speed",
       [&](Text t) { n.bin_size = number_from(t, 1e-9, 1e12); }},
      {"-o,--output", "FILE", "The table of pairs (default: standard output)",
       [&](Text t) { n.output = t; }}};
  const auto run = [&] {
    const std::string summary = run_neighbors(atom_input(arguments), n, std::cout);
    if (n.output && !arguments.quiet) {
      std::cout << "Wrote " << n.output->string() << ": " << summary << '\n';
    }
    return 0;
  };
  return {{"neighbors",
           "Find neighbours in a periodic cell",
           "FILE",
           kAtomFileHelp,
           {own, atom_options(arguments)}},
          run,
          false};
}

}  // namespace harker::cli
