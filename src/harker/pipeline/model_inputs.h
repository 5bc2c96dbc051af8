// Reads the models and the restraints that the options name.
#pragma once

#include "harker/mr/place.h"
#include "harker/pipeline/context.h"
#include "harker/rebuild/finish.h"

namespace harker {

struct ModelInputs {
  PlacementRequest placement;
  /// Empty unless the model is to be refined with restraints.
  std::optional<FinishRequest> finish;
};

/// An InputError if the options name no model to place.
ModelInputs read_models(const ModelOptions& options, Context& context);

}  // namespace harker
