#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "harker/experiment/optics_math.h"

namespace harker {

enum class Probe : uint8_t { x_ray, electron };
/// A photon's energy in eV, times its wavelength in angstroms.
inline constexpr double kHcEvAngstrom = 12398.41984;

/// In angstroms. A shorter wavelength means electrons: as X-rays it would be over 150 keV.
inline constexpr double kLongestElectronWavelength = 0.08;

/// What lies between the crystal and the detector.
enum class Medium : uint8_t { air, helium, vacuum };
inline constexpr std::array kMediumNames{"air", "helium", "vacuum"};

inline std::optional<Medium> medium_named(std::string_view name) {
  for (size_t i = 0; i < kMediumNames.size(); ++i) {
    if (name == kMediumNames[i]) return static_cast<Medium>(i);
  }
  return std::nullopt;
}

struct Beam {
  /// The unit vector from the crystal towards the source.
  Vec3 direction{0, 0, 1};
  /// In angstroms.
  double wavelength = 1;
  /// The standard deviation of the wavelength, over the wavelength.
  double bandwidth = 0;
  /// The fraction of the power whose electric vector is at right angles to polarization_normal.
  double polarization_fraction = 0.999;
  Vec3 polarization_normal{0, 1, 0};
  Probe probe = Probe::x_ray;
  Medium medium = Medium::air;

  /// The incident wave vector, of length 1 / wavelength.
  Vec3 s0() const { return direction * (-1 / wavelength); }

  Vec3 electric() const { return polarization_normal.cross(direction).unit(); }
  /// The polarization factor P for scattering along this unit vector; 1 for electrons.
  double polarization_factor(const Vec3& ray) const {
    if (probe == Probe::electron) return 1;
    return polarization_along(ray, polarization_fraction, electric(), direction.cross(electric()));
  }
};

}  // namespace harker
