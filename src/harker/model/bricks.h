// A grid cut into bricks, each with the atoms that reach into it, in the model's order. Every point
// adds its atoms in that order, and so comes to the same bits wherever it is worked out.
#pragma once

#include "harker/experiment/beam.h"
#include "harker/model/density_math.h"
#include "harker/model/grid.h"
#include "harker/model/model.h"

namespace harker {

struct DensityOptions {
  Probe probe = Probe::x_ray;
  /// A B factor that is added to every atom's, so that a coarse grid can sample the atoms.
  double blur = 0;
  /// An atom is cut off where its density falls to this; in e/A^3 for X-rays.
  double cutoff = 1e-5;
  /// Form factors that stand for the tabulated ones, by element: with f', say.
  std::map<int, FormFactor> form_factors;
};

FormFactor form_factor(int element, Probe probe);

/// The smallest eigenvalue of an atom's B tensor; b_iso if it is isotropic.
double min_principal_b(const Atom& atom);

struct Bricks {
  static constexpr int kTiles = kBrickPoints / kTilePoints;

  Bricks(std::span<const Atom> model, const GridLayout& layout, const DensityOptions& options);

  size_t size() const { return starts.size() - 1; }
  GridPoint corner(size_t brick) const;
  std::span<const BrickEntry> entries_of(size_t brick) const {
    return std::span(entries).subspan(starts[brick], starts[brick + 1] - starts[brick]);
  }

  /// The planes of the grid along z that atoms reach. In a long cell one molecule reaches few.
  std::vector<int> planes;
  GridPoint counts{};
  UnsetVector<DensityAtom> atoms;
  std::vector<uint32_t> starts;
  UnsetVector<BrickEntry> entries;
  /// The places in `entries` of each atom's, atom after atom, and where each atom's begin.
  UnsetVector<uint32_t> atom_entries;
  std::vector<uint32_t> atom_starts;
  /// The Cartesian offsets of a brick's points, and of its tiles' centres, from its first point:
  /// all the x, then all the y, then all the z.
  std::array<float, 3 * kBrickPoints> points{};
  std::array<float, 3 * kTiles> tiles{};
  float tile_radius = 0;
};

}  // namespace harker
