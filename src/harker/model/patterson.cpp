#include "harker/model/patterson.h"

#include <fmt/core.h>

namespace harker {

Grid3 patterson_of(const UnitCell& crystal, std::span<const Vec3> vectors,
                   std::span<const double> weights) {
  std::vector<Operation> rotations = crystal.operations();
  for (Operation& op : rotations) op.translation = {};
  Grid3 map(GridLayout::with_spacing(crystal.primitive_axes(),
                                     0.25 / std::sqrt(vectors.back().length_squared())));
  ReflectionTransform(map.layout(), rotations, vectors)
      .synthesise(std::vector<Complex>(weights.begin(), weights.end()), map);
  return map;
}

Warning TranslationalNcs::warning() const {
  return {
      "pseudotranslation",
      fmt::format("The Patterson function has a peak of {:.0f}% at {:.1f} A: copies are related by "
                  "translational NCS. R factors will stay high, and screw axes may be false: try "
                  "the other groups of this Laue class.",
                  100 * height, shift.length())};
}

std::optional<TranslationalNcs> find_tncs(const Observed& observed,
                                          std::span<const double> expected) {
  // The customary test: a peak of 20% of the origin's, over 15 A from it, in data from 10 to 5 A.
  constexpr double kMinHeight = 0.2, kMinLength = 15, kMinS2 = 0.01, kMaxS2 = 0.04;
  // Few reflections give a noisy map, so a small cell goes beyond 5 A until it has enough, and a
  // peak must stand clear of the map's r.m.s.
  constexpr size_t kEnoughReflections = 1000, kFewestReflections = 200;
  constexpr double kMinSigmas = 6;
  std::vector<Vec3> vectors;
  std::vector<double> weights;
  for (size_t i = 0; i < observed.rows.size(); ++i) {
    const Amplitude& a = observed.rows[i];
    if (a.s2 < kMinS2 || (a.s2 > kMaxS2 && vectors.size() >= kEnoughReflections)) continue;
    vectors.push_back(a.s);
    weights.push_back(std::min(square(a.f) / expected[i], 9.0) * (a.is_centric ? 0.5 : 1) /
                      a.epsilon);
  }
  if (vectors.size() < kFewestReflections) return std::nullopt;
  const Grid3 map = patterson_of(observed.crystal, vectors, weights);
  const GridPoint& size = map.layout().size;
  std::optional<TranslationalNcs> best;
  double threshold = std::max(kMinHeight * map.at({}), kMinSigmas * map.root_mean_square());
  for (int n = 0; n < size[1] * size[2]; ++n) {
    for (GridPoint p{0, n % size[1], n / size[1]}; p[0] < size[0]; ++p[0]) {
      if (map.at(p) <= threshold || !map.is_peak(p)) continue;
      const Vec3 shift = map.layout().steps() * map.summit_near(p);
      const Vec3 lattice = map.layout().axes * rounded(map.layout().axes.inverse() * shift);
      if ((shift - lattice).length() < kMinLength) continue;
      threshold = map.at(p);
      best = {shift - lattice, threshold / map.at({})};
    }
  }
  return best;
}

}  // namespace harker
