// Pieces of maps, with the atoms about them, for the report's page.
#pragma once

#include "harker/model/blobs.h"
#include "harker/rebuild/ligands.h"

namespace harker {

struct MapPicture {
  /// Shows the difference map about each of the ten strongest blobs.
  static std::vector<MapPicture> of(std::span<const Blob> blobs, const Grid3& difference,
                                    const Model& model);
  /// Shows each pose in its omit map. One that was never placed gets an empty picture.
  static std::vector<MapPicture> of(std::span<const LigandPose> poses, const Observed& observed,
                                    const Model& model);

  /// The cube has kSide points along each edge, `step` angstroms apart.
  static constexpr int kSide = 27;
  double step = 0.6;
  /// The map in the cube, x fastest, in tenths of its r.m.s.
  std::vector<int> heights;
  struct Atom {
    /// The offset from the cube's centre, in angstroms.
    Vec3 position;
    int element = 0;
    /// The residue's name and number, on one atom of each residue near the centre.
    std::string label;
    bool is_ligand = false;
  };
  std::vector<Atom> atoms;
};

}  // namespace harker
