#include "harker/formats/import/geometry_file.h"

#include <fmt/core.h>

#include "harker/formats/bytes/text.h"
#include "harker/formats/crystfel/geom_data.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/xds/geometry.h"

namespace harker {
namespace {

// Applies a CrystFEL geometry to frames with headers of their own. Where it gives an HDF5 path for
// the camera length or the beam, and the frames are single files, the header's value is kept.
void place_by_geom(const CrystfelGeom& geom, Experiment& experiment) {
  const auto value_of = [&](const GeomValue& v) -> std::optional<double> {
    if (v.number || v.location.empty() || !experiment.images.is_stack) return v.number;
    const auto lock = hdf5_lock();
    return median_value(Hdf5Node(experiment.images.path), v);
  };
  Beam& beam = experiment.beam;
  if (const auto value = value_of(geom.beam)) beam.wavelength = geom.wavelength_of(*value);
  if (geom.beam.number) experiment.frame_wavelengths = nullptr;
  beam.bandwidth = geom.bandwidth.value_or(beam.bandwidth);
  beam.direction = Beam().direction;
  const double distance = experiment.detector.panels.front().distance();
  const auto length_of = [&](const GeomPanel& p) {
    return value_of(p.clen).value_or(distance / p.clen.unit) * p.clen.unit;
  };
  experiment.detector = geom.detector(length_of, beam.wavelength);
  apply_mask_files(geom, experiment.detector);
}

bool marks_pixels_in_data(const GeomPanel& p) {
  return std::isfinite(p.flag_below) || std::isfinite(p.flag_above) || !p.flag_equal.empty() ||
         std::ranges::any_of(p.masks, [](const auto& entry) { return entry.second.file.empty(); });
}

}  // namespace

GeometryFile::GeometryFile(const std::filesystem::path& path) : path_(path) {
  const std::string text = read_text(path);
  is_xparm_ = is_xparm(text);
  if (is_xparm_) {
    given_ = read_xparm(path).experiment;
  } else if (trimmed(text).starts_with('{')) {
    given_ = read_expt(path, &notes_).front();
  } else {
    geom_.emplace(path);
  }
}

std::vector<std::string> GeometryFile::apply(Experiment& experiment) const {
  const Panel from_header = experiment.detector.panels.front();
  std::vector<std::string> notes = geom_ ? geom_->notes : notes_;
  if (geom_) {
    place_by_geom(*geom_, experiment);
    if (std::ranges::any_of(geom_->panels, marks_pixels_in_data)) {
      notes.emplace_back(
          "With frames that have headers of their own, the geometry file's flags, and "
          "masks that lie with the data, are not used. They are with a list of events.");
    }
  } else if (is_xparm_) {
    // XPARM.XDS has a laboratory frame of its own, so its rotation axis must be taken too.
    experiment.beam.wavelength = given_.beam.wavelength;
    experiment.beam.direction = given_.beam.direction;
    experiment.goniometer.axis = given_.goniometer.axis;
    experiment.detector = given_.detector;
  } else {
    experiment.beam = given_.beam;
    experiment.detector = given_.detector;
    experiment.images.mask = given_.images.mask;
  }
  for (Panel& panel : experiment.detector.panels) {
    panel.trusted_max = std::min(panel.trusted_max, from_header.trusted_max);
    if (panel.pedestal == 0) panel.pedestal = from_header.pedestal;
    if (!panel.trusted_min) panel.trusted_min = from_header.trusted_min;
    if (!panel.gain_is_known) {
      panel.gain = from_header.gain;
      panel.gain_is_known = from_header.gain_is_known;
    }
    if ((geom_ || is_xparm_) && from_header.parallax) {
      panel.set_sensor(from_header.material, from_header.thickness, experiment.beam.wavelength);
    }
  }
  experiment.infer_probe();
  notes.push_back(fmt::format("The detector and the beam are those of {}.", path_.string()));
  return notes;
}

}  // namespace harker
