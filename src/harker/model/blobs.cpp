#include "harker/model/blobs.h"

namespace harker {
namespace {

constexpr double kBlobLevel = 3;
// In cubic angstroms: a weak water's.
constexpr double kLeastVolume = 1;
// A region whose middle and summit are both nearer to an atom is that atom's own misfit.
constexpr double kCovered = 1.2;

class RegionFinder {
 public:
  RegionFinder(const Grid3& map, const UnitCell& crystal, double level)
      : map_(map),
        size_(map.layout().size),
        sigma_(map.root_mean_square()),
        level_(static_cast<float>(level * sigma_)),
        is_taken_(map.layout().count()) {
    const Mat3 to_points{
        {{{1.0 * size_[0], 0, 0}, {0, 1.0 * size_[1], 0}, {0, 0, 1.0 * size_[2]}}}};
    for (const Operation& op : crystal.group().operations()) {
      operations_.push_back({to_points * op.turn * to_points.inverse(), to_points * op.shift});
    }
  }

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
  // Takes its symmetry mates too, so that a region across an axis counts only its unique part.
  bool take(const GridPoint& p) {
    if (is_taken_[index_of(p)]) return false;
    for (const Operation& op : operations_) {
      const Vec3 mate = rounded(op * Vec3{1.0 * p[0], 1.0 * p[1], 1.0 * p[2]});
      is_taken_[index_of(
          {static_cast<int>(mate.x), static_cast<int>(mate.y), static_cast<int>(mate.z)})] = true;
    }
    return true;
  }

  size_t index_of(const GridPoint& p) const {
    return (size_t{1} * wrapped(p[2], size_[2]) * size_[1] + wrapped(p[1], size_[1])) * size_[0] +
           wrapped(p[0], size_[0]);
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
        .summit = steps * (map_.is_peak(top) ? map_.summit_near(top) : coordinates_of(top)),
        .volume = volume * static_cast<double>(points.size()),
        .height = map_.at(top) / sigma_,
        .score = volume * total / sigma_};
  }

  const Grid3& map_;
  GridPoint size_;
  double sigma_;
  float level_;
  std::vector<bool> is_taken_;
  /// On points.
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
    const Vec3 image = crystal.towards(point, atom.position) * point;
    if (const double distance = (image - atom.position).length(); distance < best.distance) {
      best = {a, distance, image};
    }
  }
  return best;
}

bool is_present(const Atom& atom) { return atom.occupancy > 0; }

}  // namespace

std::vector<Blob> find_blobs(const Grid3& map, const UnitCell& crystal, const Model& model,
                             size_t most) {
  std::vector<Blob> blobs = RegionFinder(map, crystal, kBlobLevel).find();
  std::erase_if(blobs, [](const Blob& blob) { return blob.volume < kLeastVolume; });
  std::ranges::stable_sort(blobs, std::greater(), &Blob::score);
  blobs.resize(std::min(blobs.size(), 3 * most));
  // A water names no place that a user would know.
  const bool has_more = std::ranges::any_of(
      model.residues, [](const Residue& r) { return r.kind != Residue::Kind::water; });
  parallel_for(blobs.size(), [&](size_t n) {
    Blob& blob = blobs[n];
    const auto is_covered = [&](const Vec3& point) {
      return nearest_atom(point, crystal, model, is_present).distance < kCovered;
    };
    // A ligand may have been modelled as waters, but then the region is larger than an atom.
    if (blob.volume < 10 && is_covered(blob.position) && is_covered(blob.summit)) blob.score = 0;
    const Nearest nearest = nearest_atom(blob.position, crystal, model, [&](const Atom& atom) {
      return !has_more || model.residue_of(atom).kind != Residue::Kind::water;
    });
    blob.position = nearest.image;
    blob.summit = crystal.towards(blob.summit, blob.position) * blob.summit;
    blob.atom = nearest.atom;
    blob.distance = nearest.distance;
  });
  std::erase_if(blobs, [](const Blob& blob) { return blob.score == 0; });
  blobs.resize(std::min(blobs.size(), most));
  return blobs;
}

std::vector<Blob> find_peaks(const Grid3& map, const UnitCell& crystal, const Model& model,
                             double level, size_t most) {
  std::vector<Blob> peaks = RegionFinder(map, crystal, level).find();
  std::ranges::stable_sort(peaks, std::greater(), &Blob::height);
  peaks.resize(std::min(peaks.size(), most));
  parallel_for(peaks.size(), [&](size_t n) {
    const Nearest nearest = nearest_atom(peaks[n].summit, crystal, model, is_present);
    peaks[n].position = peaks[n].summit = nearest.image;
    peaks[n].atom = nearest.atom;
    peaks[n].distance = nearest.distance;
  });
  return peaks;
}

}  // namespace harker
