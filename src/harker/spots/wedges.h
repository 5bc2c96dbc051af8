// Finding spots in a few wedges of a long sweep, so that most of its frames are read only once.
#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// Narrow wedges, evenly spaced from the scan's start to its end; none if they would save little.
std::vector<FrameRange> plan_wedges(const Scan& scan);

/// The wedges of a sweep that is still being collected, whose end may not be known. The first is
/// wider, for a survey of the detector and a first cell. The others end at even steps.
FrameRange arriving_wedge(const Scan& scan, int index);

/// Drops the spots that the edges of the wedges may have cut. Returns false if too few are left to
/// stand for the sweep, in all or in some wedge.
bool keep_whole_spots(Sweep& sweep);

/// Whether reflections lie as near to their predictions between the wedges as within them.
bool model_holds_between_wedges(const Sweep& sweep);

}  // namespace harker
