#pragma once

#include "harker/integrate/integration_input.h"

namespace harker {

/// Fills in the predicted reflections of all lattices by one profile fit, in which every pixel is
/// the sum of the reflections that reach it (Bourgeois et al. 1998, J. Appl. Cryst. 31, 22). The
/// domains of a split crystal share each reflection's intensity, in fractions that are fitted along
/// the scan. It runs on the CPU.
void fit_jointly(const IntegrationInput& input, IntegratedFrames& result, const Progress& progress);

}  // namespace harker
