#include "harker/neighbors/device_forest.h"

#include <bit>

namespace harker {

void DeviceForest::build(const Queue& queue, const DeviceFrames& frames,
                         DeviceSpan<Findings> findings) {
  const uint32_t atoms = frames.layout.atoms;
  const size_t count = frames.layout.frames;
  layout_ = {atoms, std::bit_ceil((atoms + kLeafAtoms - 1) / kLeafAtoms)};
  queue.for_each({neighbors_program, "prepare_cells"}, count, frames.layout, frames.cells,
                 cells_.resize(queue, count), findings);
  queue.for_each({neighbors_program, "place_atoms"}, frames.total(), frames.layout,
                 frames.positions, frames.mask, cells(), placed_.resize(queue, frames.total()),
                 findings);
  const uint32_t runs = atoms / 32 + 1;
  queue.for_each({neighbors_program, "tally_atoms"}, count * runs, atoms, runs, placed(),
                 tallies_.zeros(queue, count));
  order_.resize(queue, frames.total());
  const int32_t bits = std::min(20, (63 - static_cast<int>(std::bit_width(count))) / 3);
  queue.for_each({neighbors_program, "key_atoms"}, frames.total(), atoms, bits, placed(),
                 tallies_.span(), order_.keys(), order_.items());
  order_.sort(queue, frames.total());
  order_.gather(queue, placed(), sorted_.resize(queue, frames.total()));
  boxes_.resize(queue, count * 2 * layout_.leaves);
  for (uint32_t first = layout_.leaves; first > 0; first /= 2) {
    queue.for_each({neighbors_program, "bound_level"}, count * first, first, layout_, cells(),
                   tallies_.span(), sorted_.span(), boxes_.span());
  }
}

}  // namespace harker
