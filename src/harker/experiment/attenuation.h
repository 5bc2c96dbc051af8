// Linear attenuation coefficients for X-rays, per millimetre, from the mass coefficients of
// Hubbell and Seltzer (NIST Standard Reference Database 126). They hold from 2 to 150 keV.
#pragma once

#include <optional>
#include <string>

#include "harker/experiment/beam.h"

namespace harker {

/// "Si" or "CdTe" for any usual spelling of those; empty for other materials.
std::optional<std::string> sensor_material_named(const std::string& name);

/// The coefficient mu, in 1/mm, of a material as sensor_material_named spells it.
double sensor_attenuation(const std::string& material, double wavelength);

/// The coefficient mu, in 1/mm, of a gas at 20 degrees Celsius and sea level.
double medium_attenuation(Medium medium, double wavelength);

}  // namespace harker
