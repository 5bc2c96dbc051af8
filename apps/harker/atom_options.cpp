#include "atom_options.h"

#include <fmt/core.h>

namespace harker::cli {

std::vector<Option> atom_options(Arguments& arguments) {
  using Text = const std::string&;
  return {{"--cell", "a,b,c,alpha,beta,gamma", "A periodic cell, in place of the file's",
           [&](Text t) { arguments.atoms.cell = cell_from(t); }},
          {"--atoms", "FILE", "Write the atoms, as they are numbered, in extended XYZ",
           [&](Text t) { arguments.atoms.atoms_file = t; }}};
}

AtomInput atom_input(const Arguments& arguments, std::vector<std::string>* notes) {
  const auto& files = arguments.options.inputs;
  if (files.size() != 1) throw InputError(files.back(), "this command reads one file");
  AtomInput input = arguments.atoms;
  input.file = files.front();
  input.execution.device = arguments.options.device.text();
  input.note = [notes, quiet = arguments.quiet](const std::string& text) {
    if (notes != nullptr) notes->push_back(text);
    if (!quiet) fmt::print(stderr, "harker: {}\n", text);
  };
  return input;
}

}  // namespace harker::cli
