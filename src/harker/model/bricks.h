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
  /// Added to every B factor, so that a coarse grid can hold the atoms.
  double blur = 0;
  /// An atom ends where its density falls to this.
  double cutoff = 1e-5;
};

FormFactor form_factor(int element, Probe probe);

/// An atom's least B factor in any direction.
double least_b(const Atom& atom);

struct Bricks {
  static constexpr int kTiles = kBrickPoints / kTilePoints;

  Bricks(std::span<const Atom> model, const GridLayout& layout, const DensityOptions& options);

  size_t size() const { return starts.size() - 1; }
  GridPoint corner(size_t brick) const;
  std::span<const BrickEntry> entries_of(size_t brick) const {
    return std::span(entries).subspan(starts[brick], starts[brick + 1] - starts[brick]);
  }

  GridPoint counts{};
  std::vector<DensityAtom> atoms;
  std::vector<uint32_t> starts;
  std::vector<BrickEntry> entries;
  /// From a brick's first point to each of its points, and to its tiles' centres: all x, y and z.
  std::array<float, 3 * kBrickPoints> points{};
  std::array<float, 3 * kTiles> tiles{};
  float tile_radius = 0;
};

}  // namespace harker
