#include "harker/mr/rotation_search.h"

#include <numeric>

#include "harker/mr/rotation_function.h"

namespace harker {
namespace {

constexpr int kMostDegree = 96;

// Of the normalised transform and without its origin peak, in a box that keeps the ball clear of
// the next cell's vectors.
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

double angular_tolerance(const Sought& sought) {
  return std::min(0.45 * sought.target().d_min() / sought.component().radius(), radians(12));
}

std::vector<Mat3> search_rotations(const Sought& sought, size_t most, Accelerator* accelerator) {
  const Target& target = sought.target();
  // Few of a molecule's own vectors are longer. A large one keeps them and gives up resolution.
  const double radius = 1.6 * sought.component().radius();
  const double fine = std::max(target.d_min(), 2 * kPi * radius / (1.2 * kMostDegree));
  const size_t count = std::max<size_t>(
      std::ranges::upper_bound(target.rows(), 1 / square(fine), {}, &SearchRow::s2) -
          target.rows().begin(),
      20);
  const auto rows = target.rows().first(std::min(count, target.rows().size()));
  const double d_min = std::max(1 / std::sqrt(rows.back().s2), target.d_min());
  const Ball ball{radius, static_cast<int>(std::ceil(2.2 * radius / d_min)),
                  std::clamp(2 * static_cast<int>(0.9 * kPi * radius / d_min), 16, kMostDegree)};
  std::vector<Vec3> vectors(rows.size());
  std::ranges::transform(rows, vectors.begin(), &SearchRow::s);
  const RotationFunction function(
      patterson_of(target.crystal(), vectors,
                   std::span<const double>(sought.rotation_weights()).first(rows.size())),
      model_patterson(sought.component().transform(), radius, d_min), ball, accelerator);
  const std::vector<Mat3> turns =
      function.highest(target.crystal().operations(), angular_tolerance(sought), 2 * most);

  std::vector<double> gains(turns.size());
  parallel_for(turns.size(),
               [&](size_t n) { gains[n] = sought.gain_anywhere(sought.terms(turns[n])); });
  std::vector<size_t> order(turns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t n) { return gains[n]; });
  std::vector<Mat3> best(std::min(most, turns.size()));
  for (size_t n = 0; n < best.size(); ++n) best[n] = turns[order[n]];
  return best;
}

}  // namespace harker
