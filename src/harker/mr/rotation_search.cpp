#include "harker/mr/rotation_search.h"

#include "harker/core/scored.h"
#include "harker/mr/rotation_function.h"

namespace harker {
namespace {

// This bounds the fast rotation function's time, which grows as the degree's fourth power.
constexpr int kMaxHarmonicDegree = 96;

// The model's Patterson function with coefficients E^2 - 1, which removes the origin peak. Its box
// keeps the integration sphere clear of the next cell's vectors.
Grid3 model_patterson(const MolecularTransform& transform, double radius, double d_min) {
  const auto edge = [&](int i) {
    return kUnitVectors[i] * std::max(transform.extent()[i] + radius, 2 * radius);
  };
  Grid3 map(GridLayout::with_spacing(Mat3::from_columns(edge(0), edge(1), edge(2)), d_min / 4));
  const GridPoint& size = map.layout().size;
  const auto frequency = [&](int index, int i) {
    return (2 * index > size[i] ? index - size[i] : index) / edge(i)[i];
  };
  parallel_for(size[2], [&](size_t plane) {
    const auto z = static_cast<int>(plane);
    for (int y = 0; y < size[1]; ++y) {
      for (int x = 0; x < size[0] / 2; ++x) {
        const Vec3 s{frequency(x, 0), frequency(y, 1), frequency(z, 2)};
        const double s2 = s.length_squared();
        if (s2 * square(d_min) > 1) break;
        map.fft().terms(y, z)[x] =
            static_cast<float>(std::norm(transform.at(s)) * square(transform.normaliser(s2)) - 1);
      }
    }
  });
  map.fft().backward();
  return map;
}

}  // namespace

double angular_tolerance(const MovingModel& moving) {
  // This rotation moves the molecule's surface by nearly half of d_min.
  return std::min(0.45 * moving.target().d_min() / moving.component().radius(), radians(12));
}

std::vector<Mat3> search_rotations(const MovingModel& moving, size_t max_count,
                                   Accelerator* accelerator) {
  const LikelihoodTarget& target = moving.target();
  // The integration radius is 80% of the molecule's diameter: few intramolecular vectors are
  // longer. The degree needed is about 2 pi radius / d_min, so a large molecule gives up
  // resolution.
  const double radius = 1.6 * moving.component().radius();
  const double finest = std::max(target.d_min(), 2 * kPi * radius / (1.2 * kMaxHarmonicDegree));
  const auto end =
      std::ranges::upper_bound(target.rows(), 1 / square(finest), {}, &SearchReflection::s2);
  const size_t count = std::max<size_t>(end - target.rows().begin(), 20);
  const auto rows = target.rows().first(std::min(count, target.rows().size()));
  const double d_min = std::max(1 / std::sqrt(rows.back().s2), target.d_min());
  const IntegrationSphere sphere{
      radius, static_cast<int>(std::ceil(2.2 * radius / d_min)),
      std::clamp(2 * static_cast<int>(0.9 * kPi * radius / d_min), 16, kMaxHarmonicDegree)};
  std::vector<Vec3> vectors(rows.size());
  std::ranges::transform(rows, vectors.begin(), &SearchReflection::s);
  const RotationFunction function(
      patterson_of(target.crystal(), vectors,
                   std::span<const double>(moving.rotation_weights()).first(rows.size())),
      model_patterson(moving.component().transform(), radius, d_min), sphere, accelerator);
  const std::vector<Mat3> orientations =
      function.highest(target.crystal().operations(), angular_tolerance(moving), 2 * max_count);

  std::vector<Scored<Mat3>> rescored(orientations.size());
  parallel_for(orientations.size(), [&](size_t n) {
    rescored[n] = {orientations[n], moving.rotation_llg(moving.terms(orientations[n]))};
  });
  sort_best_first(rescored);
  std::vector<Mat3> best(std::min(max_count, orientations.size()));
  for (size_t n = 0; n < best.size(); ++n) best[n] = rescored[n].value;
  return best;
}

}  // namespace harker
