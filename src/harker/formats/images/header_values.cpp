#include "harker/formats/images/header_values.h"

#include <fmt/core.h>

#include "harker/formats/images/header_geometry.h"

namespace harker {
namespace {

struct HeaderQuantity {
  const char *option, *name, *unit;
  double min, max, stand_in;
};
constexpr HeaderQuantity kWavelength{"--wavelength", "wavelength", "A", 0.002, 50, 1};
constexpr HeaderQuantity kDistance{"--distance", "detector distance", "mm", 1, 1e5, 100};
constexpr HeaderQuantity kPixelSize{"--pixel-size", "pixel size", "mm", 1e-4, 10, 0.1};
// Sensors are from some micrometres to 2 mm thick.
constexpr double kThinnestSensor = 0.005, kThickestSensor = 5;

double stated(const HeaderQuantity& quantity, std::optional<double> value, SweepHeader& header) {
  if (value >= quantity.min && value <= quantity.max) return value.value_or(0);
  if (!header.lacks(quantity.option)) {
    header.missing.push_back(
        {quantity.option, value.value_or(0) == 0
                              ? fmt::format("it has no {}", quantity.name)
                              : fmt::format("a {} of {:g} {} cannot be true", quantity.name,
                                            value.value_or(0), quantity.unit)});
  }
  return quantity.stand_in;
}

void check_sensor(Panel& panel, double wavelength, std::vector<std::string>& notes) {
  const double given = panel.thickness;
  if (!panel.parallax || (given >= kThinnestSensor && given <= kThickestSensor)) return;
  // Some firmware wrote millimetres or micrometres under the unit of metres, or the reverse.
  for (const double factor : {1e-3, 1e-6, 1e3}) {
    if (given * factor < kThinnestSensor || given * factor > kThickestSensor) continue;
    panel.set_sensor(panel.material, given * factor, wavelength);
    notes.push_back(fmt::format("A sensor thickness of {:g} mm cannot be true; {:g} mm is assumed.",
                                given, panel.thickness));
    return;
  }
  panel.parallax = false;
  panel.thickness = panel.mu = 0;
  notes.push_back(fmt::format(
      "A sensor thickness of {:g} mm cannot be true, so there is no parallax or efficiency "
      "correction.",
      given));
}

void check_response(Panel& panel, std::vector<std::string>& notes) {
  if (std::isnan(panel.gain) || panel.gain <= 1e-3 || panel.gain >= 1e5) {
    notes.push_back(
        fmt::format("A gain of {:g} cannot be true, so it is estimated (--gain).", panel.gain));
    panel.gain = 1;
    panel.gain_is_known = false;
  }
  if (!(panel.trusted_max > std::max(panel.pedestal, 0.0))) {
    notes.push_back(fmt::format("A saturation limit of {:g} cannot be true, and is not applied.",
                                panel.trusted_max));
    panel.trusted_max = kNoSaturationLimit;
  }
}

}  // namespace

double stated_distance(std::optional<double> distance, SweepHeader& header) {
  return stated(kDistance, distance, header);
}

Millimetres stated_pixel_size(std::optional<double> x, std::optional<double> y,
                              SweepHeader& header) {
  return {stated(kPixelSize, x, header), stated(kPixelSize, y ? y : x, header)};
}

Pixels stated_beam_centre(std::optional<double> x, std::optional<double> y, const Panel& panel,
                          SweepHeader& header) {
  const Pixels given{x.value_or(NAN), y.value_or(NAN)};
  if (const double size = std::hypot(given.x, given.y); size > 0 && size < 1e6) return given;
  header.notes.emplace_back(
      "The header has no beam centre; the search for it starts at the frame's middle (--beam).");
  return {panel.width / 2.0, panel.height / 2.0};
}

void set_wavelength(double wavelength, Experiment& experiment) {
  experiment.beam.wavelength = wavelength;
  for (Panel& panel : experiment.detector.panels) {
    if (panel.parallax) panel.set_sensor(panel.material, panel.thickness, wavelength);
  }
}

void set_polarization(std::optional<double> fraction, SweepHeader& header) {
  if (!fraction) return;
  if (*fraction >= 0 && *fraction <= 1) {
    header.experiment.beam.polarization_fraction = *fraction;
    header.states_polarization = true;
  } else {
    header.notes.push_back(fmt::format(
        "A polarized fraction of {:g} cannot be true, and is not applied (--polarization).",
        *fraction));
  }
}

void set_oscillation(std::optional<double> start, std::optional<double> width,
                     SweepHeader& header) {
  if (!width) {
    header.notes.emplace_back(
        "The header has no rotation width, so the frames are stills unless --oscillation gives "
        "it.");
  } else if (!(std::abs(*width) <= 360)) {
    header.missing.push_back(
        {"--oscillation", fmt::format("a frame of {:g} degrees cannot be true", *width)});
    width = 0;
  }
  header.experiment.scan = {{1, 1}, radians(start.value_or(0)), radians(width.value_or(0))};
}

void replace_impossible_values(SweepHeader& header) {
  Experiment& experiment = header.experiment;
  const double wavelength = stated(kWavelength, experiment.beam.wavelength, header);
  if (wavelength != experiment.beam.wavelength) set_wavelength(wavelength, experiment);
  for (Panel& panel : experiment.detector.panels) {
    check_sensor(panel, wavelength, header.notes);
    check_response(panel, header.notes);
  }
  // A detector whose plane holds the crystal is moved along its normal, downstream.
  if (const double distance = experiment.distance(); distance < kDistance.min) {
    const Vec3 normal = experiment.detector.facing(experiment.beam.direction).normal();
    const double sense = normal.dot(experiment.beam.direction) > 0 ? -1 : 1;
    experiment.detector.move(Mat3::identity(), {},
                             normal * (sense * stated_distance(distance, header)));
  }
}

std::optional<std::string> anode_of(double wavelength) {
  struct Anode {
    const char* element;
    double alpha1, mean;
  };
  // K-alpha 1, and its weighted mean with K-alpha 2 (International Tables C, table 4.2.2.1).
  constexpr std::array<Anode, 8> kAnodes{{{"Cr", 2.2897, 2.2910},
                                          {"Fe", 1.9360, 1.9374},
                                          {"Co", 1.7890, 1.7903},
                                          {"Cu", 1.5406, 1.5418},
                                          {"Ga", 1.3401, 1.3414},
                                          {"Mo", 0.7093, 0.7107},
                                          {"Ag", 0.5594, 0.5609},
                                          {"In", 0.5121, 0.5136}}};
  // Headers round them, as to 1.54 or 1.542.
  constexpr double kRounding = 0.00065;
  for (const auto& [element, alpha1, mean] : kAnodes) {
    if (wavelength > alpha1 - kRounding && wavelength < mean + kRounding) return element;
  }
  return std::nullopt;
}

}  // namespace harker
