// Finds the atoms of a crystal that lie near any point. The neighbour library lists pairs within
// one set of atoms, and cannot be asked about a trial position.
#pragma once

#include "harker/model/grid.h"

namespace harker {

class CrystalAtoms {
 public:
  CrystalAtoms(std::span<const Vec3> points, const UnitCell& crystal);

  struct Image {
    uint32_t atom;
    /// The index of its symmetry operation among the crystal's.
    uint32_t operation;
    Vec3 position;
    double distance;
    /// Whether this is the given point itself, and not a symmetry mate or lattice copy.
    bool is_own;
  };

  /// Calls visit(image) for each image within the radius, in an order that only the points decide.
  template <class Visit>
  void for_each_near(const Vec3& point, double radius, const Visit& visit) const {
    std::array<std::pair<int, int>, 3> range;
    for (int i = 0; i < 3; ++i) {
      const double middle = to_bins_.rows[i].dot(point), reach = radius * bins_per_angstrom_[i];
      range[i] = {static_cast<int>(std::floor(middle - reach)),
                  static_cast<int>(std::floor(middle + reach))};
    }
    for (int z = range[2].first; z <= range[2].second; ++z) {
      for (int y = range[1].first; y <= range[1].second; ++y) {
        for (int x = range[0].first; x <= range[0].second;) {
          x += visit_run({x, y, z}, range[0].second, point, radius, visit);
        }
      }
    }
  }

  /// The nearest image within the radius whose atom `counts`.
  template <class Predicate>
  std::optional<Image> nearest(const Vec3& point, double radius, const Predicate& counts) const {
    std::optional<Image> best;
    for_each_near(point, radius, [&](const Image& image) {
      if ((!best || image.distance < best->distance) && counts(image.atom)) best = image;
    });
    return best;
  }

  /// The motion that takes an image back to its atom.
  Operation back_from(const Image& image) const;

 private:
  struct Entry {
    Vec3 position;
    uint32_t atom, operation;
  };

  // Visits the bins from `first` along x, as far as `last` or the cell's face. Returns their
  // number.
  template <class Visit>
  int visit_run(const GridPoint& first, int last, const Vec3& point, double radius,
                const Visit& visit) const {
    const GridPoint in{wrapped(first[0], size_[0]), wrapped(first[1], size_[1]),
                       wrapped(first[2], size_[2])};
    const int count = std::min(last + 1 - first[0], size_[0] - in[0]);
    const Vec3 shift =
        steps_ * coordinates_of({first[0] - in[0], first[1] - in[1], first[2] - in[2]});
    const Vec3 moved = point - shift;
    const size_t bin = bin_of(in);
    for (uint32_t e = starts_[bin]; e < starts_[bin + count]; ++e) {
      const Entry& entry = entries_[e];
      const double r2 = (entry.position - moved).length_squared();
      if (r2 >= square(radius)) continue;
      const Vec3 position = entry.position + shift;
      visit(Image{entry.atom, entry.operation, position, std::sqrt(r2),
                  entry.operation == 0 && (position - points_[entry.atom]).length_squared() < 1});
    }
    return count;
  }
  size_t bin_of(const GridPoint& p) const {
    return (size_t{1} * p[2] * size_[1] + p[1]) * size_[0] + p[0];
  }

  std::vector<Vec3> points_;
  std::vector<Operation> operations_;
  GridPoint size_{};
  Matrix<Cartesian, OnGrid> steps_;
  Matrix<OnGrid, Cartesian> to_bins_;
  std::array<double, 3> bins_per_angstrom_{};
  std::vector<uint32_t> starts_;
  std::vector<Entry> entries_;
};

}  // namespace harker
