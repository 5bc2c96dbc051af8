#include "harker/model/solvent.h"

#include <numeric>

namespace harker {
namespace {

// The probe radius and the shrink radius of Jiang and Brunger's mask, in angstroms.
constexpr double kProbeRadius = 1.1, kShrinkRadius = 0.9;

// The solvent-accessible region: 1 where the probe's centre can be.
class ProbeMask {
 public:
  explicit ProbeMask(const GridLayout& layout)
      : size_(layout.size),
        steps_(layout.steps()),
        to_grid_(steps_.inverse()),
        open_(layout.count(), 1) {}

  struct Sphere {
    Vec3 centre;
    double radius;
  };

  void exclude(std::span<const Sphere> spheres) {
    std::vector<std::vector<uint32_t>> in_plane(size_[2]);
    for (uint32_t n = 0; n < spheres.size(); ++n) {
      const auto [first, last] = extent(spheres[n], 2);
      for (int z = first; z <= std::min(last, first + size_[2] - 1); ++z) {
        in_plane[wrapped(z, size_[2])].push_back(n);
      }
    }
    parallel_for(size_[2], [&](size_t plane) {
      for (const uint32_t n : in_plane[plane]) {
        const auto [first, last] = extent(spheres[n], 2);
        for (int z = first + wrapped(static_cast<int>(plane) - first, size_[2]); z <= last;
             z += size_[2]) {
          exclude_section(spheres[n], z);
        }
      }
    });
  }

  /// Sets the grid to 1 within `radius` of an accessible point, and else to 0. Returns its mean.
  double spread(double radius, Grid3& grid) const {
    std::vector<GridPoint> offsets;
    grid.layout().for_each_near({}, radius, [&](const GridPoint& p, double r2) {
      if (std::sqrt(r2) <= radius) offsets.push_back(p);
    });
    const int width = size_[0];
    const double total = ordered_sum(size_[2], 1, 0.0, [&](double& sum, size_t plane) {
      const auto z = static_cast<int>(plane);
      std::vector<uint8_t> line(width);
      for (int y = 0; y < size_[1]; ++y) {
        std::ranges::fill(line, 0);
        for (const GridPoint& offset : offsets) {
          const uint8_t* from = &open_[row(y + offset[1], z + offset[2])];
          const int shift = wrapped(offset[0], width);
          join(from + shift, width - shift, line.data());
          join(from, shift, line.data() + width - shift);
        }
        std::ranges::copy(line, grid.row(y, z));
        sum += std::accumulate(line.begin(), line.end(), 0);
      }
    });
    return total / static_cast<double>(open_.size());
  }

 private:
  static void join(const uint8_t* __restrict from, int count, uint8_t* __restrict to) {
    for (int x = 0; x < count; ++x) to[x] |= from[x];
  }

  size_t row(int y, int z) const {
    return (size_t{1} * wrapped(z, size_[2]) * size_[1] + wrapped(y, size_[1])) * size_[0];
  }

  std::pair<int, int> extent(const Sphere& sphere, int axis) const {
    return planes_cut(to_grid_.rows[axis], sphere.centre, sphere.radius);
  }

  void exclude_section(const Sphere& sphere, int z) {
    const Vec3 step = steps_.column(0);
    const double inverse = 1 / step.length_squared();
    const auto [first, last] = extent(sphere, 1);
    for (int y = first; y <= last; ++y) {
      const Vec3 start = steps_ * GridVector{0, 1.0 * y, 1.0 * z} - sphere.centre;
      const double middle = -start.dot(step) * inverse;
      const double half2 =
          square(middle) + (square(sphere.radius) - start.length_squared()) * inverse;
      if (half2 <= 0) continue;
      const double half = std::sqrt(half2);
      const auto from = static_cast<int>(std::ceil(middle - half));
      const int count = std::min(static_cast<int>(std::floor(middle + half)) + 1 - from, size_[0]);
      const int x = wrapped(from, size_[0]), before_edge = std::min(count, size_[0] - x);
      uint8_t* line = &open_[row(y, z)];
      std::fill_n(line + x, before_edge, 0);
      std::fill_n(line, count - before_edge, 0);
    }
  }

  GridPoint size_;
  Matrix<Cartesian, OnGrid> steps_;
  Matrix<OnGrid, Cartesian> to_grid_;
  std::vector<uint8_t> open_;
};

}  // namespace

SolventFactors solvent_factors(std::span<const Atom> atoms, const UnitCell& crystal,
                               std::span<const Vec3> reflections) {
  const double d_min = 1 / std::ranges::max(reflections, {}, &Vec3::length_squared).length();
  // The spacing stays below the shrink radius, which would otherwise reach no neighbour.
  const double spacing = std::clamp(d_min / 4, 0.6, kShrinkRadius * 0.95);
  Grid3 grid(GridLayout::with_spacing(crystal.primitive_axes(), spacing));
  std::vector<ProbeMask::Sphere> spheres;
  for (const Atom& atom : atoms) {
    if (atom.is_hydrogen() || atom.occupancy <= 0) continue;
    const double radius = van_der_waals_radius(atom.element) + kProbeRadius;
    for (const Operation& op : crystal.operations()) {
      spheres.push_back({op * atom.position, radius});
    }
  }
  ProbeMask mask(grid.layout());
  mask.exclude(spheres);
  SolventFactors solvent{.fraction = mask.spread(kShrinkRadius, grid)};

  const auto is_resolved = [&](const Vec3& s) { return s.length() * spacing < 1 / 3.0; };
  std::vector<Vec3> resolved;
  std::ranges::copy_if(reflections, std::back_inserter(resolved), is_resolved);
  const std::vector<Complex> factors =
      ReflectionTransform(grid.layout(), crystal.operations(), resolved).analyse(grid);
  // The mask has every copy already, so the sum over the operations is to be a mean.
  const double scale = crystal.centring() / static_cast<double>(crystal.operations().size());
  solvent.factors.resize(reflections.size());
  for (size_t i = 0, next = 0; i < reflections.size(); ++i) {
    if (is_resolved(reflections[i])) solvent.factors[i] = factors[next++] * scale;
  }
  return solvent;
}

}  // namespace harker
