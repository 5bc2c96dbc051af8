#pragma once

#include "harker/model/blobs.h"

namespace harker {

/// A Python script for Coot. It opens refined.pdb and maps.mtz from its own folder, centred on the
/// first blob.
std::string coot_script(std::span<const Blob> blobs, const Model& model);

}  // namespace harker
