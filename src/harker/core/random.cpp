#include "harker/core/random.h"

namespace harker {

double Random::normal() {
  const double radius = std::sqrt(2 * exponential());
  return radius * std::cos(2 * kPi * uniform());
}

int Random::poisson(double mean) {
  if (mean > 500) return static_cast<int>(std::lround(mean + std::sqrt(mean) * normal()));
  double chance = std::exp(-mean);
  double left = uniform() - chance;
  int count = 0;
  while (left > 0 && chance > 0) {
    chance *= mean / ++count;
    left -= chance;
  }
  return count;
}

Mat3 Random::orientation() {
  const Vec3 x = normal_vector().unit();
  const Vec3 y = x.cross(normal_vector()).unit();
  return {{x, y, x.cross(y)}};
}

}  // namespace harker
