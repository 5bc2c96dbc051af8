#include "harker/rebuild/ligand_search.h"

#include "harker/model/blobs.h"

namespace harker {
namespace {

// An atom's score for density of this many sigmas. It rises ever more slowly, so that a pose gains
// more from having all its atoms in weak density than a few of them on waters.
double density_score(double sigmas) {
  constexpr double kKnee = 1.5;
  return sigmas > 0 ? kKnee * std::asinh(sigmas / kKnee) : sigmas;
}

// The scores of an atom in a cube about a site, on a Cartesian grid.
class ScoreBox {
 public:
  ScoreBox(const Vec3& centre, double radius)
      : side_(2 * static_cast<int>(radius / kStep) + 2),
        corner_(centre - Vec3{1, 1, 1} * (kStep * (side_ - 1) / 2)),
        values_(size_t{1} * side_ * side_ * side_) {}

  // Calls visit(position, score) for the points in a cube about a point.
  template <class Visit>
  void for_each_near(const Vec3& centre, double radius, const Visit& visit) {
    const Vec3 at = (centre - corner_) / kStep;
    const auto first = [&](int i) {
      return std::max(static_cast<int>(std::ceil(at[i] - radius / kStep)), 0);
    };
    const auto last = [&](int i) {
      return std::min(static_cast<int>(at[i] + radius / kStep), side_ - 1);
    };
    for (int z = first(2); z <= last(2); ++z) {
      for (int y = first(1); y <= last(1); ++y) {
        for (int x = first(0); x <= last(0); ++x) {
          visit(corner_ + Vec3{1.0 * x, 1.0 * y, 1.0 * z} * kStep, values_[index(x, y, z)]);
        }
      }
    }
  }

  // Trilinear interpolation. Outside the box the score is that of empty solvent.
  double operator()(const Vec3& position, Vec3& gradient) const {
    const Vec3 at = (position - corner_) / kStep;
    gradient = {};
    const bool is_inside =
        std::min({at.x, at.y, at.z}) >= 0 && std::max({at.x, at.y, at.z}) < side_ - 1;
    if (!is_inside) return 0;
    const auto x = static_cast<int>(at.x), y = static_cast<int>(at.y), z = static_cast<int>(at.z);
    const Vec3 t{at.x - x, at.y - y, at.z - z};
    double value = 0;
    for (int n = 0; n < 4; ++n) {
      const float* const pair = &values_[index(x, y + n % 2, z + n / 2)];
      const double wy = n % 2 == 0 ? 1 - t.y : t.y, wz = n / 2 == 0 ? 1 - t.z : t.z;
      const double rise = pair[1] - pair[0], along = pair[0] + t.x * rise;
      value += wy * wz * along;
      gradient +=
          Vec3{wy * wz * rise, (n % 2 == 0 ? -wz : wz) * along, (n / 2 == 0 ? -wy : wy) * along} /
          kStep;
    }
    return value;
  }

 private:
  static constexpr double kStep = 0.4;  // angstroms
  size_t index(int x, int y, int z) const { return (size_t{1} * z * side_ + y) * side_ + x; }

  int side_;
  Vec3 corner_;
  std::vector<float> values_;
};

void add_obstacle(const Atom& atom, const Vec3& position, bool can_move, ScoreBox& box) {
  // In angstroms: how near a ligand's atom comes to carbon, to a hydrogen-bonding atom and to a
  // metal.
  constexpr double kFromCarbon = 3, kFromPolar = 2.5, kFromMetal = 1.8;
  // The cost of an overlap, for each A^2, and the most that a side chain's atom costs.
  constexpr double kCostPerSquare = 4;
  constexpr double kMaxMovableCost = 0.4;
  const double limit =
      is_metal(atom.element) ? kFromMetal : (atom.element == kCarbon ? kFromCarbon : kFromPolar);
  box.for_each_near(position, limit, [&](const Vec3& point, float& score) {
    const double r2 = (point - position).length_squared();
    if (r2 >= square(limit)) return;
    const double cost = kCostPerSquare * square(limit - std::sqrt(r2));
    score -=
        static_cast<float>(atom.occupancy * (can_move ? std::min(cost, kMaxMovableCost) : cost));
  });
}

}  // namespace

bool is_flexible(const Model& model, const Atom& atom) {
  const Residue& residue = model.residue_of(atom);
  const bool is_amino_acid = residue.kind == Residue::Kind::polymer && residue.name.size() == 3;
  return is_amino_acid && residue.name != "PRO" && atom.name.size() > 1 &&
         std::string_view("GDEZH").find(atom.name[1]) != std::string_view::npos;
}

double gap_between(std::span<const Vec3> first, std::span<const Vec3> second,
                   const UnitCell& crystal) {
  double gap = HUGE_VAL;
  for (const Vec3& a : first) {
    for (const Vec3& b : second) {
      gap = std::min(gap, (crystal.to_nearest_image(a, b) * a - b).length());
    }
  }
  return gap;
}

LigandSearch::LigandSearch(const FlexibleLigand& ligand, const Grid3& map, double noise,
                           const Model& model, const UnitCell& crystal)
    : ligand_(ligand),
      map_(map),
      noise_(noise),
      model_(model),
      crystal_(crystal),
      around_(model.positions(), crystal) {}

// The peaks with the most density about them, which is little for a water however high it is.
std::vector<Vec3> LigandSearch::sites(size_t max_count) const {
  // In sigmas and angstroms.
  constexpr double kPeak = 2.5, kContour = 1.5, kRadius = 3, kApart = 3.5, kMaxFromModel = 7;
  std::vector<MapPeak> peaks = unique_peaks(map_, crystal_, kPeak * noise_);
  parallel_each(peaks.size(), 16, [&](size_t n) {
    peaks[n].height = 0;
    if (!around_.nearest(peaks[n].position, kMaxFromModel, [](uint32_t) { return true; })) return;
    map_.layout().for_each_near(peaks[n].position, kRadius, [&](const GridPoint& p, double r2) {
      if (r2 > square(kRadius)) return;
      peaks[n].height += std::clamp(map_.at(p) / noise_ - kContour, 0.0, kPeak);
    });
  });
  std::ranges::stable_sort(peaks, std::greater(), &MapPeak::height);
  std::vector<Vec3> chosen;
  for (size_t n = 0; n < peaks.size() && chosen.size() < max_count; ++n) {
    if (gap_between(std::array{peaks[n].position}, chosen, crystal_) > kApart) {
      chosen.push_back(peaks[n].position);
    }
  }
  return chosen;
}

// Random starts are optimised, and the best are then improved by random changes. `effort` is the
// number of starts for each degree of freedom.
Conformation LigandSearch::best_at(const Vec3& site, size_t effort,
                                   std::vector<Conformation> starts) const {
  constexpr size_t kKept = 8;
  constexpr int kPoseEvaluations = 30;
  constexpr double kAnchorRadius = 3, kAnchorLevel = 2;
  const double radius = std::min(1.6 * ligand_.reach(), ligand_.reach() + 6) + 2;
  ScoreBox box(site, radius);
  std::vector<Vec3> anchors{site};
  box.for_each_near(site, radius + 1, [&](const Vec3& point, float& score) {
    const double sigmas = map_.interpolated(point) / noise_;
    score = static_cast<float>(density_score(sigmas));
    if (sigmas > kAnchorLevel && (point - site).length() < kAnchorRadius) anchors.push_back(point);
  });
  around_.for_each_near(site, radius * std::numbers::sqrt3, [&](const CrystalAtoms::Image& image) {
    const Atom& atom = model_.atoms[image.atom];
    if (model_.residue_of(atom).kind == Residue::Kind::water) return;
    add_obstacle(atom, image.position, is_flexible(model_, atom), box);
  });
  const size_t count = effort * (3 + ligand_.free_torsions());
  const AtomScore score = std::cref(box);
  const size_t given = starts.size();
  starts.resize(given + count);
  parallel_each(starts.size(), 16, [&](size_t n) {
    Random random(1, n);
    if (n >= given) starts[n] = ligand_.random_at(anchors[random.bits() % anchors.size()], random);
    starts[n] = ligand_.optimised(starts[n], score, kPoseEvaluations);
  });
  std::ranges::stable_sort(starts, std::greater(), &Conformation::score);
  starts.resize(kKept);
  // Each of the best goes its own way, so that they do not all become one.
  parallel_for(kKept, [&](size_t n) {
    Random random(2, n);
    for (size_t trial = 0; trial < count / kKept; ++trial) {
      Conformation next =
          ligand_.optimised(ligand_.mutated(starts[n], random), score, kPoseEvaluations);
      if (next.score > starts[n].score) starts[n] = std::move(next);
    }
  });
  return ligand_.optimised(std::ranges::max(starts, {}, &Conformation::score), score,
                           3 * kPoseEvaluations);
}

Conformation LigandSearch::beside_model(Conformation pose) const {
  constexpr double kTouch = 5;  // angstroms
  const auto is_solid = [&](uint32_t a) {
    return model_.residue_of(model_.atoms[a]).kind != Residue::Kind::water;
  };
  Operation best{Mat3::identity(), {}};
  int most = -1;
  for (const Vec3& position : pose.positions) {
    const auto nearest = around_.nearest(position, 2 * kTouch, is_solid);
    if (!nearest) continue;
    const Operation back = around_.back_from(*nearest);
    int contacts = 0;
    for (const Vec3& other : pose.positions) {
      around_.for_each_near(back * other, kTouch, [&](const CrystalAtoms::Image& image) {
        contacts += image.is_own && is_solid(image.atom) ? 1 : 0;
      });
    }
    if (contacts > most) std::tie(most, best) = std::pair(contacts, back);
  }
  for (Vec3& position : pose.positions) position = best * position;
  return pose;
}

std::vector<Conformation> LigandSearch::anywhere(size_t max_count) const {
  constexpr size_t kSitesPerPose = 4, kEffort = 30;
  constexpr double kMinGap = 2;  // angstroms
  const std::vector<Vec3> places = sites(kSitesPerPose * max_count);
  std::vector<Conformation> poses(places.size()), chosen;
  parallel_for(places.size(), [&](size_t n) { poses[n] = best_at(places[n], kEffort, {}); });
  std::ranges::stable_sort(poses, std::greater(), &Conformation::score);
  for (size_t n = 0; n < poses.size() && chosen.size() < max_count; ++n) {
    const auto overlaps = [&](const Conformation& other) {
      return gap_between(poses[n].positions, other.positions, crystal_) < kMinGap;
    };
    if (std::ranges::none_of(chosen, overlaps)) chosen.push_back(beside_model(poses[n]));
  }
  return chosen;
}

Conformation LigandSearch::near(const Conformation& pose) const {
  constexpr size_t kEffort = 100;
  Vec3 centre;
  for (const Vec3& position : pose.positions) {
    centre += position / static_cast<double>(pose.positions.size());
  }
  return best_at(centre, kEffort, {pose});
}

}  // namespace harker
