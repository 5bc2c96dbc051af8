// Lays one model on another by their shapes alone, since homologues' sequences may hardly agree.
#pragma once

#include "harker/model/model.h"

namespace harker {

/// The model moved onto the reference, without the residues that are then far from all of its own.
/// Empty if the two do not share a fold.
std::optional<Model> superposed(const Model& model, const Model& reference);

}  // namespace harker
