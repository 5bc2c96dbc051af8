#pragma once

#include "harker/integrate/integration_input.h"

namespace harker {

/// Fills in the predicted reflections one by one, each without the pixels that a neighbour
/// overlaps. A shoebox is held only until its last frame is in, and each frame is read once if the
/// open shoeboxes fit in memory. The backgrounds are added to the tiles, unless those are null.
/// The last `neighbours` reflections are not measured, and only keep the others off their pixels.
void fit_separately(const IntegrationInput& input, const FrameConditions& conditions,
                    std::span<Reflection> reflections, BackgroundTiles* tiles,
                    const Progress& progress, size_t neighbours = 0);

/// Sets Reflection::flux, for a fit that did not know the conditions.
void set_mean_fluxes(const IntegrationInput& input, const FrameConditions& conditions,
                     std::span<Reflection> reflections);

}  // namespace harker
