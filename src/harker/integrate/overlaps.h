#pragma once

#include "harker/integrate/integration_input.h"

namespace harker {

/// Whether so many of the predicted reflections overlap that they must be fitted jointly.
bool overlap_often(const IntegrationInput& input, std::span<const Reflection> reflections);

}  // namespace harker
