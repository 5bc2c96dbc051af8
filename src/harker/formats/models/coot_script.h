#pragma once

#include "harker/model/blobs.h"

namespace harker {

/// A Coot script that opens refined.pdb and maps.mtz from its own folder, at the first blob.
std::string coot_script(std::span<const Blob> blobs, const Model& model);

}  // namespace harker
