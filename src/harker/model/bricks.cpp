#include "harker/model/bricks.h"

#include <numeric>

#include "harker/core/principal_axes.h"

namespace harker {
namespace {

// A floor on the blurred B in any direction, in A^2, for tensors that are not positive definite.
constexpr double kMinBlurredB = 0.1;

// The r^2 at which a sum of Gaussians falls to the cut-off: one Newton step on the logarithm of the
// sum, which is convex in r^2, from just below the root.
double reach_squared(const std::array<double, kGaussians>& heights,
                     const std::array<double, kGaussians>& decays, double cutoff) {
  double r2 = 0;
  for (int j = 0; j < kGaussians; ++j) {
    if (heights[j] > cutoff) r2 = std::max(r2, std::log(heights[j] / cutoff) / decays[j]);
  }
  double sum = 0, slope = 0;
  for (int j = 0; j < kGaussians; ++j) {
    const double term = heights[j] * std::exp(-decays[j] * r2);
    sum += term;
    slope += term * decays[j];
  }
  return sum > cutoff && slope > 0 ? r2 + std::log(sum / cutoff) * sum / slope : r2;
}

// Each term a exp(-b s^2 / 4) of the form factor gives the density a (k / pi)^(3/2) exp(-k r^2),
// with k = 4 pi^2 / (b + B). An anisotropic atom has a k for each principal axis.
DensityAtom density_atom(const Atom& atom, const DensityOptions& options) {
  DensityAtom shape{.is_anisotropic = atom.anisotropy ? 1 : 0};
  const PrincipalAxes own = atom.anisotropy ? principal_axes(*atom.anisotropy) : PrincipalAxes();
  for (int n = 0; n < 9; ++n) {
    shape.axes[n / 3][n % 3] = static_cast<float>(own.axes.rows[n / 3][n % 3]);
  }
  const auto given = options.form_factors.find(atom.element);
  const FormFactor form = given != options.form_factors.end()
                              ? given->second
                              : form_factor(atom.element, options.probe);
  std::array<double, kGaussians> heights{}, slowest{};
  for (int j = 0; j < kGaussians; ++j) {
    double product = 1;
    for (int i = 0; i < 3; ++i) {
      const double b =
          std::max(atom.b_iso + own.values[i] + options.blur, kMinBlurredB) + form.b[j];
      slowest[j] = 4 * kPi * kPi / b;
      product *= slowest[j] / kPi;
      shape.decays[j][i] = static_cast<float>(-slowest[j] * std::numbers::log2e);
    }
    heights[j] = atom.occupancy * form.a[j] * std::sqrt(product);
    shape.heights[j] = static_cast<float>(heights[j]);
  }
  shape.reach2 = static_cast<float>(reach_squared(heights, slowest, options.cutoff));
  return shape;
}

double half_diagonal(const Matrix<Cartesian, OnGrid>& steps, const GridVector& lengths) {
  double longest = 0;
  for (const Vec3& sign : {Vec3{1, 1, 1}, Vec3{-1, 1, 1}, Vec3{1, -1, 1}, Vec3{1, 1, -1}}) {
    const GridVector diagonal{sign.x * lengths.x, sign.y * lengths.y, sign.z * lengths.z};
    longest = std::max(longest, (steps * diagonal).length() / 2);
  }
  return longest;
}

// A brick's index along one axis, and the offset of its first point from the atom, in grid steps.
struct Crossing {
  int brick;
  double first;
};

void cross_bricks(double centre, double reach, int size, std::vector<Crossing>& found) {
  found.clear();
  centre -= size * std::floor(centre / size);
  const auto last = static_cast<int>(std::floor(centre + reach));
  for (auto point = static_cast<int>(std::ceil(centre - reach)); point <= last;) {
    const int inside = wrapped(point, size), within = inside % kBrickEdge;
    found.push_back({inside / kBrickEdge, point - within - centre});
    point += std::min(kBrickEdge - within, size - inside);
  }
}

struct Listed {
  uint32_t brick;
  BrickEntry entry;
};

// Appends the bricks that some of the atoms reach, atom after atom.
void list_atoms(std::span<const Atom> model, size_t begin, size_t end, const GridLayout& layout,
                const Bricks& bricks, std::vector<Listed>& listed) {
  const auto steps = layout.steps();
  const auto to_grid = steps.inverse();
  const GridVector edges = GridVector{1, 1, 1} * (kBrickEdge - 1);
  const Vec3 middle = steps * edges / 2;
  const double brick_radius = half_diagonal(steps, edges);
  std::array<std::vector<Crossing>, 3> along;
  for (size_t n = begin; n < end; ++n) {
    if (bricks.atoms[n].reach2 == 0) continue;
    // The margin covers the rounding of single precision.
    const double reach = std::sqrt(bricks.atoms[n].reach2) + 1e-3;
    const GridVector centre = to_grid * model[n].position;
    for (int i = 0; i < 3; ++i) {
      cross_bricks(centre[i], reach * to_grid.rows[i].length(), layout.size[i], along[i]);
    }
    for (const Crossing& z : along[2]) {
      for (const Crossing& y : along[1]) {
        for (const Crossing& x : along[0]) {
          const Vec3 offset = steps * GridVector{x.first, y.first, z.first};
          if ((offset + middle).length_squared() > square(reach + brick_radius)) continue;
          const int brick = (z.brick * bricks.counts[1] + y.brick) * bricks.counts[0] + x.brick;
          listed.push_back({static_cast<uint32_t>(brick),
                            {static_cast<float>(offset.x), static_cast<float>(offset.y),
                             static_cast<float>(offset.z), static_cast<uint32_t>(n)}});
        }
      }
    }
  }
}

// What a block of atoms reaches, and those entries' numbers in the order of their layers along z.
struct BlockListing {
  void sort_into_layers(size_t layers, size_t in_layer) {
    layer_starts.assign(layers + 1, 0);
    for (const Listed& item : listed) ++layer_starts[item.brick / in_layer + 1];
    std::partial_sum(layer_starts.begin(), layer_starts.end(), layer_starts.begin());
    std::vector<uint32_t> next = layer_starts;
    by_layer.resize(listed.size());
    for (uint32_t n = 0; n < listed.size(); ++n) by_layer[next[listed[n].brick / in_layer]++] = n;
  }
  std::span<const uint32_t> in(size_t layer) const {
    return std::span(by_layer).subspan(layer_starts[layer],
                                       layer_starts[layer + 1] - layer_starts[layer]);
  }

  std::vector<Listed> listed;
  std::vector<uint32_t> by_layer, layer_starts;
};

// Puts one layer's entries in the order of their bricks, from `first` on.
void fill_layer(std::span<const BlockListing> blocks, size_t layer, uint32_t first,
                Bricks& bricks) {
  const size_t in_layer = bricks.size() / bricks.counts[2], first_brick = layer * in_layer;
  std::vector<uint32_t> next(in_layer);
  for (const BlockListing& block : blocks) {
    for (const uint32_t n : block.in(layer)) ++next[block.listed[n].brick - first_brick];
  }
  std::exclusive_scan(next.begin(), next.end(), next.begin(), first);
  std::ranges::copy(next, &bricks.starts[first_brick]);
  for (size_t earlier = 0; const BlockListing& block : blocks) {
    for (const uint32_t n : block.in(layer)) {
      const uint32_t place = next[block.listed[n].brick - first_brick]++;
      bricks.entries[place] = block.listed[n].entry;
      bricks.atom_entries[earlier + n] = place;
    }
    earlier += block.listed.size();
  }
}

}  // namespace

FormFactor form_factor(int element, Probe probe) {
  return probe == Probe::electron ? electron_form_factor(element) : xray_form_factor(element);
}

double min_principal_b(const Atom& atom) {
  return atom.b_iso + (atom.anisotropy ? principal_axes(*atom.anisotropy).values.x : 0);
}

Bricks::Bricks(std::span<const Atom> model, const GridLayout& layout, const DensityOptions& options)
    : atoms(model.size()) {
  const auto steps = layout.steps();
  const GridVector tile_edges{3, 1, 1};
  tile_radius = static_cast<float>(half_diagonal(steps, tile_edges) + 1e-3);
  for (int p = 0; p < kBrickPoints; ++p) {
    const Vec3 point = steps * coordinates_of({brick_x(p), brick_y(p), brick_z(p)});
    const Vec3 centre = point + steps * tile_edges / 2;
    for (int i = 0; i < 3; ++i) {
      points[i * kBrickPoints + p] = static_cast<float>(point[i]);
      if (p % kTilePoints == 0) tiles[i * kTiles + p / kTilePoints] = static_cast<float>(centre[i]);
    }
  }
  for (int i = 0; i < 3; ++i) counts[i] = (layout.size[i] + kBrickEdge - 1) / kBrickEdge;

  const size_t layers = counts[2], in_layer = size_t{1} * counts[0] * counts[1];
  const size_t block = std::max<size_t>(64, model.size() / 64 + 1);
  std::vector<BlockListing> blocks((model.size() + block - 1) / block);
  atom_starts.resize(model.size() + 1);
  parallel_blocks(model.size(), block, [&](size_t begin, size_t end) {
    for (size_t n = begin; n < end; ++n) atoms[n] = density_atom(model[n], options);
    BlockListing own;
    list_atoms(model, begin, end, layout, *this, own.listed);
    own.sort_into_layers(layers, in_layer);
    for (const Listed& item : own.listed) ++atom_starts[item.entry.atom + 1];
    blocks[begin / block] = std::move(own);
  });
  std::partial_sum(atom_starts.begin(), atom_starts.end(), atom_starts.begin());
  std::vector<uint32_t> layer_starts(layers + 1);
  for (const BlockListing& own : blocks) {
    for (size_t z = 0; z <= layers; ++z) layer_starts[z] += own.layer_starts[z];
  }
  entries.resize(layer_starts.back());
  atom_entries.resize(entries.size());
  starts.resize(layers * in_layer + 1);
  starts.back() = layer_starts.back();
  parallel_for(layers, [&](size_t z) { fill_layer(blocks, z, layer_starts[z], *this); });
  for (int z = 0; z < layout.size[2]; ++z) {
    if (layer_starts[z / kBrickEdge] < layer_starts[z / kBrickEdge + 1]) planes.push_back(z);
  }
}

GridPoint Bricks::corner(size_t brick) const {
  const auto n = static_cast<int>(brick);
  return {n % counts[0] * kBrickEdge, n / counts[0] % counts[1] * kBrickEdge,
          n / (counts[0] * counts[1]) * kBrickEdge};
}

}  // namespace harker
