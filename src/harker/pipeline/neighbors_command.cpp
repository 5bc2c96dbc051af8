#include <fmt/core.h>

#include "harker/formats/trajectories/pair_tables.h"
#include "harker/pipeline/atom_stream.h"

namespace harker {
namespace {

std::vector<uint8_t> mask_of(size_t number, const AtomFrame& frame,
                             const std::vector<std::string>& only) {
  std::vector<uint8_t> mask;
  if (only.empty()) return mask;
  const std::vector<int> matches = match_atoms(frame, only);
  for (int key = 0; key < std::ssize(only) && number == 0; ++key) {
    if (std::ranges::count(match_atoms(frame, {only[key]}), 0) > 0) continue;
    throw FrameError(number, fmt::format("--only names '{}', but the atoms are {}", only[key],
                                         names_text(frame, [](size_t) { return true; })));
  }
  mask.reserve(matches.size());
  for (const int match : matches) mask.push_back(match >= 0 ? 1 : 0);
  return mask;
}

NeighborRows rows_for(const NeighborCommand& command, const AtomFrame& frame,
                      const SearchOptions& options, int atoms, NeighborSearch& search) {
  if (command.k) {
    return search.find(frame.view(),
                       NearestOptions{std::min(*command.k, std::max(atoms - 1, 1)), options});
  }
  return search.find(frame.view(),
                     PairOptions{command.cutoff.value_or(0), command.half, 0, options});
}

}  // namespace

std::string run_neighbors(const AtomInput& input, const NeighborCommand& command,
                          std::ostream& out) {
  if (command.k.has_value() == command.cutoff.has_value()) {
    throw InputError("give either -k or --cutoff");
  }
  if (command.k && command.half) throw InputError("--half goes with --cutoff, and not with -k");
  AtomStream stream(input, {command.output});
  NeighborSearch search(input.execution);
  size_t frames = 0, pairs = 0;
  with_output(command.output, [&](std::ostream* file) {
    std::ostream& table = file != nullptr ? *file : out;
    frames = stream.for_each([&](size_t number, const AtomFrame& frame) {
      if (frame.periodic == std::array<bool, 3>{}) {
        stream.note("The file has no periodic cell (--cell), so atoms have no images.");
      }
      const std::vector<uint8_t> mask = mask_of(number, frame, command.only);
      const SearchOptions options{mask, command.bin_size};
      const auto present = static_cast<int>(frame.size() - std::ranges::count(mask, 0));
      if (command.k >= present) {
        stream.note("There are fewer other atoms than -k asks for, so each atom gets all.");
      }
      const NeighborRows rows = rows_for(command, frame, options, present, search);
      stream.note(search.warning());
      if (number == 0) table << kPairsHeader << (command.vectors ? kVectorsHeader : "") << '\n';
      pairs += write_pairs(table, number, rows,
                           command.vectors ? search.vectors() : Array<const double>());
    });
  });
  if (!out.flush()) throw InputError("the standard output cannot be written");
  return fmt::format("{} pairs in {} frame{}, found on {}", pairs, frames, frames == 1 ? "" : "s",
                     search.device());
}

}  // namespace harker
