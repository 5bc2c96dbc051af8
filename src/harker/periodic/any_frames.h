#pragma once

#include "harker/periodic/cell_math.h"
#include "harker/periodic/engine.h"

namespace harker {

/// Frames<float> or Frames<double> as bytes, with an optional mask and with its sizes checked.
struct AnyFrames {
  AnyFrames() = default;
  template <class Real>
  explicit AnyFrames(const Frames<Real>& frames, const Array<const uint8_t>& atom_mask = {})
      : positions(bytes_of(frames.positions)), cells(bytes_of(frames.cells)), mask(atom_mask) {
    const size_t atoms = atoms_in(frames.positions.size, frames.cells.size, frames.count);
    if (mask.size != 0 && mask.size != atoms) {
      throw InputError("the mask needs one value for each atom of a frame");
    }
    const auto& [a, b, c] = frames.periodic;
    layout = {static_cast<uint32_t>(atoms),     static_cast<uint32_t>(frames.count),
              frames.cells.size == 9 ? 0U : 9U, (a ? 1U : 0) | (b ? 2U : 0) | (c ? 4U : 0),
              sizeof(Real) == 4 ? 1U : 0,       mask.size != 0 ? 1U : 0};
  }

  size_t total() const { return size_t{layout.atoms} * layout.frames; }
  bool is_on_device() const {
    return positions.is_on_device || cells.is_on_device || mask.is_on_device;
  }
  /// The next three need host memory. `atom` counts through all frames.
  Vec3 position(size_t atom) const { return vector_at(positions.data, layout, 3 * atom); }
  bool is_selected(uint32_t atom) const { return harker::is_selected(layout, mask.data, atom); }
  /// Throws InputError if the cell is singular.
  PeriodicCell cell(size_t frame) const {
    const PeriodicCell found = cell_of_frame(cells.data, layout, static_cast<uint32_t>(frame));
    if (found.is_valid == 0) refuse_cell(frame);
    return found;
  }

  FramesLayout layout{};
  Array<const uint8_t> positions, cells, mask;

 private:
  template <class Real>
  static Array<const uint8_t> bytes_of(const Array<const Real>& array) {
    Array bytes(reinterpret_cast<const uint8_t*>(array.data), array.size * sizeof(Real));
    bytes.is_on_device = array.is_on_device;
    return bytes;
  }
};

}  // namespace harker
