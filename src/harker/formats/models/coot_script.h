#pragma once

#include <fmt/core.h>

#include "harker/model/blobs.h"

namespace harker {

/// A Coot script that opens refined.pdb and maps.mtz from its own folder, at the first blob.
inline std::string coot_script(std::span<const Blob> blobs, const Model& model) {
  const Vec3 centre = blobs.empty() ? model.centre() : blobs.front().position;
  return fmt::format(R"(# Opens the model and its maps at {}: coot --script open_in_coot.py
import inspect
import os

import coot

folder = os.path.dirname(os.path.abspath(inspect.getfile(inspect.currentframe())))
maps = os.path.join(folder, "maps.mtz")
coot.read_pdb(os.path.join(folder, "refined.pdb"))
best = coot.make_and_draw_map(maps, "FWT", "PHWT", "", 0, 0)
difference = coot.make_and_draw_map(maps, "DELFWT", "PHDELWT", "", 0, 1)
coot.set_imol_refinement_map(best)
coot.set_contour_level_in_sigma(best, 1.2)
coot.set_contour_level_in_sigma(difference, 3.0)
coot.set_rotation_centre({:.2f}, {:.2f}, {:.2f})
)",
                     blobs.empty() ? "the model's centre" : "the first blob", centre.x, centre.y,
                     centre.z);
}

}  // namespace harker
