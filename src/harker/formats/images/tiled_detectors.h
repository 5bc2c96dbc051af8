// Detectors whose headers describe one flat panel, though they are built of several. The figures
// are the makers', as DIALS 3.26 has them too.
#pragma once

#include "harker/experiment/detector.h"

namespace harker {

inline bool is_pilatus_12m(const Panel& whole) {
  return whole.width == 2463 && whole.height == 5071;
}
/// The 24 rows of modules on a half cylinder about the rotation axis (Wagner et al. 2016, Acta
/// Cryst. D72, 430). The header's distance is that of the cylinder's axis, downstream of the
/// crystal.
Detector pilatus_12m(const Panel& whole, const Pixels& beam_centre, double distance);

/// The four chips of a 512 x 512 Timepix, from a panel that faces the beam. The pixels around each
/// chip are three times as wide as the rest, and are left out.
Detector timepix_quad(const Panel& whole, const Pixels& beam_centre);

/// The two or three modules of a HyPix-Arc, from the flat panel that its middle lies in.
Detector hypix_arc(const Panel& whole, int modules);

}  // namespace harker
