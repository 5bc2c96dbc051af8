#pragma once

#include "harker/crystal/unit_cell.h"

namespace harker {

/// How a structure becomes its mirror image, which has the same mean intensities.
struct Inversion {
  /// In the enantiomorphic group, if there is one.
  UnitCell crystal;
  /// Through the origin, but for seven groups such as I 41 and F d d 2.
  Operation motion;
};

Inversion inversion_of(const UnitCell& crystal);

}  // namespace harker
