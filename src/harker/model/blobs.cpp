#include "harker/model/blobs.h"

namespace harker {
namespace {

// The level at which difference maps are customarily contoured, in units of their r.m.s.
constexpr double kBlobLevel = 3;
// The smallest volume that is listed, in A^3: about that of a weak water.
constexpr double kMinVolume = 1;
// A small region with its centroid and peak this near to atoms, in angstroms, is an error of those
// atoms. One larger than an atom, in A^3, may be a ligand that has been modelled as waters.
constexpr double kCovered = 1.2, kAtomVolume = 10;

// The space group's operations on grid coordinates.
std::vector<Operation> grid_operations(const GridPoint& size, const SpaceGroup& group) {
  const Mat3 to_grid{{{{1.0 * size[0], 0, 0}, {0, 1.0 * size[1], 0}, {0, 0, 1.0 * size[2]}}}};
  std::vector<Operation> operations = group.operations();
  for (Operation& op : operations) {
    op = {to_grid * op.rotation * to_grid.inverse(), to_grid * op.translation};
  }
  return operations;
}

size_t index_of_mate(const Operation& op, const GridPoint& p, const GridPoint& size) {
  const Vec3 mate = rounded(op * Vec3{1.0 * p[0], 1.0 * p[1], 1.0 * p[2]});
  const auto along = [&](int i) { return wrapped(static_cast<int>(mate[i]), size[i]); };
  return (size_t{1} * along(2) * size[1] + along(1)) * size[0] + along(0);
}

class RegionFinder {
 public:
  RegionFinder(const Grid3& map, const UnitCell& crystal, double level)
      : map_(map),
        size_(map.layout().size),
        sigma_(map.root_mean_square()),
        level_(static_cast<float>(level * sigma_)),
        is_taken_(map.layout().count()),
        operations_(grid_operations(size_, crystal.group())) {}

  std::vector<Blob> find() {
    std::vector<Blob> regions;
    for (int z = 0; z < size_[2]; ++z) {
      for (int y = 0; y < size_[1]; ++y) {
        const float* row = map_.row(y, z);
        for (int x = 0; x < size_[0]; ++x) {
          if (row[x] > level_ && take({x, y, z})) regions.push_back(measured(flood({x, y, z})));
        }
      }
    }
    return regions;
  }

 private:
  // Claims a point and its symmetry mates, so that a region on an axis counts only its unique part.
  bool take(const GridPoint& p) {
    if (is_taken_[index_of_mate(operations_.front(), p, size_)]) return false;
    for (const Operation& op : operations_) is_taken_[index_of_mate(op, p, size_)] = true;
    return true;
  }

  std::vector<GridPoint> flood(const GridPoint& seed) {
    std::vector<GridPoint> points{seed};
    for (size_t done = 0; done < points.size(); ++done) {
      for (int n = 0; n < 27; ++n) {
        const GridPoint& from = points[done];
        const GridPoint p{from[0] + n % 3 - 1, from[1] + n / 3 % 3 - 1, from[2] + n / 9 - 1};
        if (map_.at(p) > level_ && take(p)) points.push_back(p);
      }
    }
    return points;
  }

  Blob measured(const std::vector<GridPoint>& points) const {
    const auto steps = map_.layout().steps();
    GridVector centroid;
    double total = 0;
    for (const GridPoint& p : points) {
      total += map_.at(p);
      centroid += coordinates_of(p) * map_.at(p);
    }
    centroid = centroid / total;
    // A bent region's centroid may lie outside it.
    const auto gap = [&](const GridPoint& p) {
      return (steps * (coordinates_of(p) - centroid)).length();
    };
    const GridPoint middle = std::ranges::min(points, {}, gap);
    const GridPoint top =
        std::ranges::max(points, {}, [&](const GridPoint& p) { return map_.at(p); });
    const double volume = map_.layout().point_volume();
    return {
        .position = steps * (gap(middle) < std::cbrt(volume) ? centroid : coordinates_of(middle)),
        .peak = steps * (map_.is_peak(top) ? map_.summit_near(top) : coordinates_of(top)),
        .volume = volume * static_cast<double>(points.size()),
        .height = map_.at(top) / sigma_,
        .score = volume * total / sigma_};
  }

  const Grid3& map_;
  GridPoint size_;
  double sigma_;
  float level_;
  std::vector<bool> is_taken_;
  std::vector<Operation> operations_;
};

struct Nearest {
  size_t atom = 0;
  double distance = HUGE_VAL;
  Vec3 image;
};

template <class Counts>
Nearest nearest_atom(const Vec3& point, const UnitCell& crystal, const Model& model,
                     const Counts& counts) {
  Nearest best;
  for (size_t a = 0; a < model.atoms.size(); ++a) {
    const Atom& atom = model.atoms[a];
    if (atom.is_hydrogen() || !counts(atom)) continue;
    const Vec3 image = crystal.to_nearest_image(point, atom.position) * point;
    if (const double distance = (image - atom.position).length(); distance < best.distance) {
      best = {a, distance, image};
    }
  }
  return best;
}

bool is_present(const Atom& atom) { return atom.occupancy > 0; }

}  // namespace

std::vector<Blob> find_blobs(const Grid3& map, const UnitCell& crystal, const Model& model,
                             size_t max_count, bool on_atoms) {
  std::vector<Blob> blobs = RegionFinder(map, crystal, kBlobLevel).find();
  std::erase_if(blobs, [](const Blob& blob) { return blob.volume < kMinVolume; });
  std::ranges::stable_sort(blobs, std::greater(), &Blob::score);
  blobs.resize(std::min(blobs.size(), 3 * max_count));
  // A blob is located by the nearest atom that is not a water, which a user can find.
  const bool has_non_water = std::ranges::any_of(
      model.residues, [](const Residue& r) { return r.kind != Residue::Kind::water; });
  parallel_for(blobs.size(), [&](size_t n) {
    Blob& blob = blobs[n];
    const auto is_covered = [&](const Vec3& point) {
      return nearest_atom(point, crystal, model, is_present).distance < kCovered;
    };
    if (!on_atoms && blob.volume < kAtomVolume && is_covered(blob.position) &&
        is_covered(blob.peak)) {
      blob.score = 0;
    }
    const Nearest nearest = nearest_atom(blob.position, crystal, model, [&](const Atom& atom) {
      return !has_non_water || model.residue_of(atom).kind != Residue::Kind::water;
    });
    blob.position = nearest.image;
    blob.peak = crystal.to_nearest_image(blob.peak, blob.position) * blob.peak;
    blob.atom = nearest.atom;
    blob.distance = nearest.distance;
  });
  std::erase_if(blobs, [](const Blob& blob) { return blob.score == 0; });
  blobs.resize(std::min(blobs.size(), max_count));
  return blobs;
}

std::vector<Blob> find_peaks(const Grid3& map, const UnitCell& crystal, const Model& model,
                             double level, size_t max_count) {
  std::vector<Blob> peaks = RegionFinder(map, crystal, level).find();
  std::ranges::stable_sort(peaks, std::greater(), &Blob::height);
  peaks.resize(std::min(peaks.size(), max_count));
  parallel_for(peaks.size(), [&](size_t n) {
    const Nearest nearest = nearest_atom(peaks[n].peak, crystal, model, is_present);
    peaks[n].position = peaks[n].peak = nearest.image;
    peaks[n].atom = nearest.atom;
    peaks[n].distance = nearest.distance;
  });
  return peaks;
}

std::vector<MapPeak> unique_peaks(const Grid3& map, const UnitCell& crystal, double level) {
  const GridPoint& size = map.layout().size;
  const std::vector<Operation> operations = grid_operations(size, crystal.group());
  const auto steps = map.layout().steps();
  const auto is_first_mate = [&](const GridPoint& p) {
    const size_t own = index_of_mate(operations.front(), p, size);
    return std::ranges::all_of(
        operations, [&](const Operation& op) { return index_of_mate(op, p, size) >= own; });
  };
  std::vector<MapPeak> peaks = ordered_collect<MapPeak>(size[2], 1, [&](auto& found, size_t z) {
    for (GridPoint p{0, 0, static_cast<int>(z)}; p[1] < size[1]; ++p[1]) {
      const float* const row = map.row(p[1], p[2]);
      for (p[0] = 0; p[0] < size[0]; ++p[0]) {
        if (row[p[0]] > level && map.is_peak(p) && is_first_mate(p)) {
          found.push_back({steps * map.summit_near(p), row[p[0]]});
        }
      }
    }
  });
  std::ranges::stable_sort(peaks, std::greater(), &MapPeak::height);
  return peaks;
}

}  // namespace harker
