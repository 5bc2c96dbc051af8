#include "harker/periodic/faults.h"

#include <fmt/core.h>

namespace harker {

size_t atoms_in(size_t position_count, size_t cell_count, size_t frames) {
  if (frames == 0 || position_count % (3 * frames) != 0) {
    throw InputError(fmt::format("{} coordinates are not three for each atom of {} frames",
                                 position_count, frames));
  }
  if (cell_count != 9 && cell_count != 9 * frames) {
    throw InputError(fmt::format(
        "the cells of {} frames need 9 numbers, or 9 for each, and have {}", frames, cell_count));
  }
  if (position_count / 3 > (1U << 30)) throw InputError("there are over 2^30 atoms in one call");
  return position_count / 3 / frames;
}

void refuse_cell(size_t frame) { throw FrameError(frame, "the cell is singular or not finite"); }

void refuse_atom(size_t atom, size_t atoms_in_frame, const std::string& cause) {
  throw FrameError(atom / atoms_in_frame, fmt::format("atom {}: {}", atom % atoms_in_frame, cause));
}

void refuse_cutoff(size_t frame) {
  throw FrameError(frame, "the cut-off takes in over ten million neighbours of each atom");
}

void check_kernel_status(const KernelStatus& status, size_t atoms_in_frame) {
  if (status.bad_cell != 0) refuse_cell(~status.bad_cell);
  if (status.bad_atom != 0) refuse_atom(~status.bad_atom, atoms_in_frame, kBadPosition);
  if (status.bad_charge != 0) refuse_atom(~status.bad_charge, atoms_in_frame, kBadCharge);
  if (status.too_many_pairs != 0) refuse_cutoff(~status.too_many_pairs);
  if (status.coincident_atom != 0) {
    refuse_atom(~status.coincident_atom, atoms_in_frame, kCoincidentCharge);
  }
}

}  // namespace harker
