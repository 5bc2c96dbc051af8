// Slabs: cells that are periodic along two axes only. The slab is summed in a tall cell, and the
// energy of the cell's dipole takes out the field of its images (Yeh and Berkowitz 1999, J. Chem.
// Phys. 111, 3155; for a net charge, Ballenegger, Arnold and Cerda 2009, J. Chem. Phys. 131,
// 094107).
#pragma once

#include "harker/periodic/any_frames.h"
#include "harker/pme/mesh_setup.h"

namespace harker {

inline bool is_slab(const std::array<bool, 3>& periodic) {
  return std::ranges::count(periodic, true) == 2;
}

struct Slab {
  /// One frame in host memory. Throws InputError for a singular cell or a position that is not
  /// finite.
  Slab(const AnyFrames& frames, size_t frame);

  /// The tall cell, whose vacuum leaves an error like that of the real-space cut-off.
  Mat3 cell_for(const PmeParameters& parameters) const;

  /// Adds the correction to the request's forces and potentials, and returns its energy and virial.
  template <class Real>
  PackedTotals correct(const PmeRequest<Real>& request, size_t frame,
                       const PmeParameters& parameters) const;

  /// The open axis, and the cell with the slab's unit normal along it.
  int axis = 0;
  Mat3 cell;
  /// The extent of the atoms along the normal.
  double low = 0, high = 0;
  /// The longest wavelength of the two-dimensional lattice, 1 / |m|.
  double wavelength = 0;
};

}  // namespace harker
