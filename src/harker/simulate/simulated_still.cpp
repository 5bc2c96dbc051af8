// The stills of a SimulatedSweep with no oscillation: each frame has new crystals, or none.
#include "harker/core/random.h"
#include "harker/simulate/simulated_sweep.h"

namespace harker {
namespace {

// A reflection is skipped if it misses the Ewald sphere by more than this many mosaic sigmas.
constexpr double kMaxTiltSigmas = 5;

}  // namespace

std::vector<ReciprocalBasis> SimulatedSweep::crystals_of_still(int number) const {
  Random random(options_.seed + 3, number);
  std::vector<ReciprocalBasis> crystals(random.uniform() < options_.hit_rate ? options_.crystals
                                                                             : 0);
  for (ReciprocalBasis& basis : crystals) {
    basis = random.orientation() * options_.cell.reciprocal_basis();
  }
  return crystals;
}

std::vector<uint32_t> SimulatedSweep::trace_still(int number) const {
  const Beam& beam = experiment_.beam;
  const Vec3 s0 = beam.s0();
  Random random(options_.seed + 4, number);
  std::vector<uint32_t> pixels;
  for (const ReciprocalBasis& basis : crystals_of_still(number)) {
    // Each crystal has its own scale, relative B factor and mosaic spread.
    const double size = std::exp(0.4 * random.normal()), fall = random.uniform(0, 0.8);
    const double spread = radians(options_.mosaicity) * std::exp(0.15 * random.normal());
    for (size_t n = 0; n < 2 * half_sphere_.size(); ++n) {
      const Miller hkl = n % 2 == 0 ? half_sphere_[n / 2] : -half_sphere_[n / 2];
      const Vec3 r = basis * hkl.real();
      const double s = r.length(), sin_theta = s * beam.wavelength / 2;
      const double ewald_offset = r.dot(s0) * beam.wavelength / s + sin_theta;
      if (sin_theta >= 1 || std::abs(ewald_offset) > kMaxTiltSigmas * spread) continue;
      // Only the mosaic blocks with this tilt about this axis are in the diffracting condition.
      const Vec3 axis = s0.cross(r).unit();
      const double tilt = std::acos(-sin_theta) - r.angle_to(s0);
      const Vec3 reflecting = rotation(axis, tilt) * r, ray = (s0 + reflecting).unit();
      const double mean = true_intensity(hkl) * size * beam.polarization_factor(ray) *
                          std::exp(-square(tilt / spread) / 2 - fall * square(s * options_.d_min)) /
                          (2 * options_.d_min * s * std::sqrt(1 - sin_theta * sin_theta));
      for (int left = random.poisson(mean); left > 0; --left) {
        const Vec3 sideways = axis * (s * spread * random.normal());
        const Mat3 divergence = rotation(random.normal_vector() * radians(options_.divergence));
        const auto pixel = pixel_reached(divergence * (s0 + reflecting + sideways).unit(), random);
        if (pixel) pixels.push_back(*pixel);
      }
    }
  }
  return pixels;
}

}  // namespace harker
