#include "harker/pipeline/overrides.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/formats/images/header_values.h"

namespace harker {
namespace {

// The distance is along the facing panel's normal, which is the beam unless the detector is swung.
void set_distance(Experiment& experiment, double distance) {
  const Panel& panel = experiment.detector.facing(experiment.beam.direction);
  const Vec3 outward = panel.normal() * (panel.normal().dot(panel.origin) > 0 ? 1 : -1);
  const double ahead = outward.dot(experiment.beam.s0().unit());
  const double change = distance - panel.distance();
  // A detector within 2.5 degrees of square moves along the beam, so that the beam centre stays.
  constexpr double kSquareCosine = 0.999;
  experiment.detector.move(
      Mat3::identity(), {},
      ahead > kSquareCosine ? experiment.beam.s0().unit() * (change / ahead) : outward * change);
}

void set_beam_centre(Experiment& experiment, const Pixels& wanted) {
  const auto now = experiment.beam_centre();
  if (!now) {
    throw InputError(experiment.images.path,
                     "the beam does not meet the detector's plane, so --beam has no meaning");
  }
  experiment.shift_beam_centre({wanted.x - now->x, wanted.y - now->y});
}

// The beam stays on its pixel.
void set_pixel_size(Experiment& experiment, double size) {
  const auto centre = experiment.beam_centre();
  if (experiment.detector.panels.size() > 1 || !centre) {
    throw InputError(experiment.images.path,
                     "--pixel-size is for a detector of one panel that faces the beam");
  }
  experiment.detector.panels.front().pixel_size = {size, size};
  set_beam_centre(experiment, *centre);
}

}  // namespace

void Overrides::apply(SweepHeader& header) const {
  Experiment& experiment = header.experiment;
  const auto note = [&](const char* option, const char* what, const std::string& now,
                        const std::string& before) {
    // What the reader assumed for want of this option no longer holds.
    std::erase_if(header.notes, [hint = fmt::format("({}).", option)](const std::string& text) {
      return text.ends_with(hint);
    });
    const auto gap = std::ranges::find(header.missing, option, &MissingValue::option);
    header.notes.push_back(
        gap == header.missing.end()
            ? fmt::format("The {} is {} as given, not {}.", what, now, before)
            : fmt::format("The {} is {} as given. The header could not give it: {}.", what, now,
                          gap->cause));
    if (gap != header.missing.end()) header.missing.erase(gap);
  };
  if (wavelength) {
    note("--wavelength", "wavelength", fmt::format("{:g} A", *wavelength),
         fmt::format("{:g}", experiment.beam.wavelength));
    set_wavelength(*wavelength, experiment);
    experiment.frame_wavelengths = nullptr;
    experiment.infer_probe();
  }
  if (oscillation) {
    note("--oscillation", "rotation of a frame", fmt::format("{:g} degrees", *oscillation),
         fmt::format("{:g}", degrees(experiment.scan.width)));
    experiment.scan.width = radians(*oscillation);
  }
  if (pixel_size) {
    note("--pixel-size", "pixel size", fmt::format("{:g} mm", *pixel_size),
         fmt::format("{:g}", experiment.detector.panels.front().pixel_size.x));
    set_pixel_size(experiment, *pixel_size);
  }
  if (distance) {
    note("--distance", "distance", fmt::format("{:g} mm", *distance),
         fmt::format("{:g}", experiment.distance()));
    set_distance(experiment, *distance);
  }
  if (beam_centre) {
    const auto text = [](const Pixels& p) { return fmt::format("{:.2f},{:.2f}", p.x, p.y); };
    note("--beam", "beam centre", text(*beam_centre),
         text(experiment.beam_centre().value_or(Pixels())));
    set_beam_centre(experiment, *beam_centre);
  }
  if (axis) {
    const auto text = [](const Vec3& v) {
      return fmt::format("{:.4g},{:.4g},{:.4g}", v.x + 0.0, v.y + 0.0, v.z + 0.0);
    };
    // A backward scan is held as a forward one about the opposite axis.
    const double sense = experiment.scan.was_backward ? -1 : 1;
    note("--axis", "rotation axis", text(axis->unit()), text(experiment.goniometer.axis * sense));
    experiment.goniometer.axis = axis->unit() * sense;
  }
  if (polarization) {
    note("--polarization", "polarized fraction", fmt::format("{:g}", *polarization),
         fmt::format("{:g}", experiment.beam.polarization_fraction));
    experiment.beam.polarization_fraction = *polarization;
    header.states_polarization = true;
  }
  for (Panel& panel : experiment.detector.panels) {
    panel.gain = gain.value_or(panel.gain);
    panel.gain_is_known = panel.gain_is_known || gain;
  }
  experiment.beam.bandwidth = bandwidth.value_or(experiment.beam.bandwidth);
  experiment.beam.medium = medium.value_or(experiment.beam.medium);
  if (frames) experiment.keep_frames(*frames);
  experiment.scan.excluded.insert(experiment.scan.excluded.end(), excluded_frames.begin(),
                                  excluded_frames.end());
}

}  // namespace harker
