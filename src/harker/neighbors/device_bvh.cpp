#include "harker/neighbors/device_bvh.h"

#include <bit>

namespace harker {

void DeviceBvh::build(const Queue& queue, const DeviceFrames& frames,
                      DeviceSpan<KernelStatus> status) {
  const uint32_t atoms = frames.layout.atoms;
  const size_t count = frames.layout.frames;
  layout_ = {atoms, std::bit_ceil((atoms + kLeafAtoms - 1) / kLeafAtoms)};
  queue.for_each({neighbors_program, "prepare_cells"}, count, frames.layout, frames.cells,
                 cells_.resize(queue, count), status);
  queue.for_each({neighbors_program, "wrap_atoms"}, frames.total(), frames.layout, frames.positions,
                 frames.mask, cells(), wrapped_.resize(queue, frames.total()), status);
  const uint32_t runs = atoms / 32 + 1;
  queue.for_each({neighbors_program, "bound_frames"}, count * runs, atoms, runs, wrapped(),
                 extents_.zeros(queue, count));
  order_.resize(queue, frames.total());
  const int32_t bits = std::min(20, (63 - static_cast<int>(std::bit_width(count))) / 3);
  queue.for_each({neighbors_program, "make_sort_keys"}, frames.total(), atoms, bits, wrapped(),
                 extents_.span(), order_.keys(), order_.items());
  order_.sort(queue, frames.total());
  order_.gather(queue, wrapped(), sorted_.resize(queue, frames.total()));
  boxes_.resize(queue, count * 2 * layout_.leaves);
  for (uint32_t first = layout_.leaves; first > 0; first /= 2) {
    queue.for_each({neighbors_program, "fit_bvh_level"}, count * first, first, layout_, cells(),
                   extents_.span(), sorted_.span(), boxes_.span());
  }
}

}  // namespace harker
