#include "harker/model/solvent.h"

#include <cstring>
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
        plane_size_(size_t{1} * size_[0] * size_[1] + kShortRun),
        open_(unset_vector<uint8_t>(plane_size_ * size_[2])) {}

  struct Sphere {
    Vec3 centre;
    double radius;
  };

  void exclude(std::span<const Sphere> spheres) {
    // For each block of spheres, those that cut each plane.
    const size_t block = spheres.size() / 16 + 1;
    std::vector<std::vector<std::vector<uint32_t>>> lists((spheres.size() + block - 1) / block);
    parallel_blocks(spheres.size(), block, [&](size_t begin, size_t end) {
      auto& in_plane = lists[begin / block];
      in_plane.resize(size_[2]);
      for (size_t n = begin; n < end; ++n) {
        const auto [first, last] = extent(spheres[n], 2);
        for (int z = first; z <= std::min(last, first + size_[2] - 1); ++z) {
          in_plane[wrapped(z, size_[2])].push_back(static_cast<uint32_t>(n));
        }
      }
    });
    parallel_for(size_[2], [&](size_t plane) {
      std::fill_n(&open_[plane * plane_size_], plane_size_, 1);
      for (const auto& in_plane : lists) {
        for (const uint32_t n : in_plane[plane]) exclude_from_plane(spheres[n], plane);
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
    return total / static_cast<double>(grid.layout().count());
  }

 private:
  // Runs up to this length are cleared by one vector operation, for which each plane is padded.
  static constexpr int kShortRun = 16;

  static void clear_run(uint8_t* first, int count) {
    using Run = uint8_t __attribute__((vector_size(kShortRun)));
    constexpr Run kPlaces{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (; count > 0; count -= kShortRun, first += kShortRun) {
      Run values;
      std::memcpy(&values, first, kShortRun);
      values &= std::bit_cast<Run>(kPlaces >= static_cast<uint8_t>(std::min(count, kShortRun)));
      std::memcpy(first, &values, kShortRun);
    }
  }

  // Truncation is much quicker than floor() on the baseline instruction set.
  static int floor_of(double x) {
    constexpr int kLift = 1 << 24;
    return static_cast<int>(x + kLift) - kLift;
  }

  static void join(const uint8_t* __restrict from, int count, uint8_t* __restrict to) {
    for (int x = 0; x < count; ++x) to[x] |= from[x];
  }

  size_t row(int y, int z) const {
    return wrapped(z, size_[2]) * plane_size_ + size_t{1} * wrapped(y, size_[1]) * size_[0];
  }

  std::pair<int, int> extent(const Sphere& sphere, int axis) const {
    return planes_cut(to_grid_.rows[axis], sphere.centre, sphere.radius);
  }

  // In a small cell a sphere can cut a plane several times.
  void exclude_from_plane(const Sphere& sphere, size_t plane) {
    const auto [first, last] = extent(sphere, 2);
    for (int z = first + wrapped(static_cast<int>(plane) - first, size_[2]); z <= last;
         z += size_[2]) {
      exclude_section(sphere, z);
    }
  }

  void exclude_section(const Sphere& sphere, int z) {
    const Vec3 step = steps_.column(0);
    const double inverse = 1 / step.length_squared();
    // The section is an ellipse. Along y, its chords' middles are linear and their squares
    // quadratic.
    const Vec3 origin = steps_.column(2) * z - sphere.centre, down = steps_.column(1);
    const double shift = -origin.dot(step) * inverse, drift = -down.dot(step) * inverse;
    const double a = square(drift) - down.length_squared() * inverse,
                 b = shift * drift - origin.dot(down) * inverse;
    const double top =
        square(shift) + (square(sphere.radius) - origin.length_squared()) * inverse - b * b / a;
    if (top <= 0) return;
    const double widest = -b / a, reach = std::sqrt(-top / a);
    const int width = size_[0], height = size_[1], last = floor_of(widest + reach);
    const int turns = width * floor_of((shift + drift * widest) / width);
    uint8_t* const plane = &open_[row(0, z)];
    for (int y = floor_of(widest - reach) + 1, line = wrapped(y, height); y <= last; ++y) {
      const double middle = shift + drift * y,
                   half = std::sqrt(std::max(top + a * square(y - widest), 0.0));
      const int from = floor_of(middle - half) + 1,
                count = std::min(floor_of(middle + half) + 1 - from, width);
      const int x = wrapped(from - turns, width), before_edge = std::min(count, width - x);
      uint8_t* const points = plane + ptrdiff_t{line} * width;
      clear_run(points + x, before_edge);
      clear_run(points, count - before_edge);
      line = line + 1 < height ? line + 1 : 0;
    }
  }

  GridPoint size_;
  Matrix<Cartesian, OnGrid> steps_;
  Matrix<OnGrid, Cartesian> to_grid_;
  size_t plane_size_;
  UnsetVector<uint8_t> open_;
};

}  // namespace

SolventFactors solvent_factors(std::span<const Atom> atoms, const UnitCell& crystal,
                               std::span<const Vec3> reflections) {
  const double d_min = 1 / std::ranges::max(reflections, {}, &Vec3::length_squared).length();
  // The spacing stays below the shrink radius, which would otherwise reach no neighbour.
  const double spacing = std::clamp(d_min / 4, 0.6, kShrinkRadius * 0.95);
  Grid3 grid(GridLayout::with_spacing(crystal.primitive_axes(), spacing));
  const auto spheres =
      ordered_collect<ProbeMask::Sphere>(atoms.size(), 256, [&](auto& found, size_t a) {
        if (atoms[a].is_hydrogen() || atoms[a].occupancy <= 0) return;
        const double radius = van_der_waals_radius(atoms[a].element) + kProbeRadius;
        for (const Operation& op : crystal.operations()) {
          found.push_back({op * atoms[a].position, radius});
        }
      });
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
