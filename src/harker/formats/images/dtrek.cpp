// The geometry in the header of a Rigaku d*TREK frame (Pflugrath 1999, Acta Cryst. D55, 1718). Its
// laboratory frame is imgCIF's: x lies along the goniometer's base axis, and z points to the
// source.
#include <fmt/core.h>

#include "harker/formats/bytes/text.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/images/smv.h"

namespace harker {
namespace {

struct DtrekAxis : ChainAxis {
  std::string name;
};

Vec3 dtrek_vector(const std::vector<double>& values, size_t first, const Vec3& otherwise) {
  if (values.size() < first + 3) return otherwise;
  const Vec3 v{values[first], values[first + 1], values[first + 2]};
  return v.length() > 0 ? v.unit() : otherwise;
}

// The axes under a prefix, in the header's order: from the base to what they carry.
std::vector<DtrekAxis> dtrek_axes(const std::filesystem::path& path, const SmvHeader& smv,
                                  const std::string& prefix) {
  const std::string all_names = smv.text(prefix + "GONIO_NAMES"),
                    all_units = smv.text(prefix + "GONIO_UNITS");
  const auto names = split(all_names), units = split(all_units);
  const auto values = smv.numbers(prefix + "GONIO_VALUES"),
             vectors = smv.numbers(prefix + "GONIO_VECTORS");
  if (units.size() != values.size() || vectors.size() != 3 * values.size()) {
    throw InputError(path,
                     fmt::format("its {}gonio has not a unit, a value and a vector for each axis",
                                 lower_case(prefix)));
  }
  std::vector<DtrekAxis> axes;
  for (size_t n = 0; n < values.size(); ++n) {
    const bool is_rotation = units[n].starts_with("deg");
    axes.push_back({{is_rotation,
                     dtrek_vector(vectors, 3 * n, {1, 0, 0}),
                     {},
                     is_rotation ? radians(values[n]) : values[n]},
                    std::string(n < names.size() ? names[n] : "")});
  }
  return axes;
}

void place_dtrek_detector(const std::filesystem::path& path, const SmvHeader& smv,
                          SweepHeader& header) {
  const std::string names = smv.text("DETECTOR_NAMES");
  const std::string prefix(names.substr(0, names.find_first_of(" \t")));
  if (prefix != names) throw InputError(path, "it holds several detectors, which cannot be read");
  Panel& panel = header.experiment.detector.panels.front();
  // Four numbers: the beam centre in pixels with all axes at zero, and the pixel size.
  const std::string spatial = prefix + "SPATIAL_DISTORTION_INFO";
  panel.pixel_size = stated_pixel_size(smv.number(spatial, 2), smv.number(spatial, 3), header);
  const Pixels centre =
      stated_beam_centre(smv.number(spatial, 0), smv.number(spatial, 1), panel, header);
  if (const std::string kind = smv.text(prefix + "SPATIAL_DISTORTION_TYPE");
      !kind.empty() && !kind.starts_with("simple")) {
    header.notes.push_back(fmt::format("The spatial distortion '{}' is not applied.", kind));
  }
  const auto vectors = smv.numbers(prefix + "DETECTOR_VECTORS");
  const Vec3 first = dtrek_vector(vectors, 0, {1, 0, 0}),
             second = dtrek_vector(vectors, 3, {0, 1, 0});
  std::vector<double> mixing = smv.numbers(prefix + "SPATIAL_DISTORTION_VECTORS");
  if (mixing.size() != 4) mixing = {1, 0, 0, 1};
  panel.fast = first * mixing[0] + second * mixing[1];
  panel.slow = first * mixing[2] + second * mixing[3];
  panel.origin =
      panel.fast * (-centre.x * panel.pixel_size.x) + panel.slow * (-centre.y * panel.pixel_size.y);
  std::vector<DtrekAxis> axes = dtrek_axes(path, smv, prefix);
  std::ranges::reverse(axes);
  for (const DtrekAxis& axis : axes) {
    panel.origin = axis.move(panel.origin);
    panel.fast = axis.rotate(panel.fast);
    panel.slow = axis.rotate(panel.slow);
  }
  const std::string model = smv.text("DETECTOR_TYPE") + smv.text(prefix + "DETECTOR_DESCRIPTION");
  for (const char* counting : {"pilatus", "eiger", "hypix"}) {
    if (model.find(counting) == std::string::npos) continue;
    panel.gain_is_known = true;
    panel.trusted_min = 0;
  }
}

}  // namespace

void read_dtrek_geometry(const std::filesystem::path& path, const SmvHeader& smv,
                         SweepHeader& header) {
  Experiment& experiment = header.experiment;
  Beam& beam = experiment.beam;
  // SOURCE_WAVELENGTH begins with a count.
  beam.wavelength =
      smv.number("SCAN_WAVELENGTH").value_or(smv.number("SOURCE_WAVELENGTH", 1).value_or(0));
  beam.direction = dtrek_vector(smv.numbers("SOURCE_VECTORS"), 0, beam.direction);
  set_polarization(smv.number("SOURCE_POLARZ"), header);
  beam.polarization_normal =
      dtrek_vector(smv.numbers("SOURCE_POLARZ"), 1, beam.polarization_normal);
  place_dtrek_detector(path, smv, header);

  // ROTATION has this frame's start, end and width.
  set_oscillation(smv.number("ROTATION", 0), smv.number("ROTATION", 2), header);
  std::vector<GoniometerAxis> stack;
  std::optional<size_t> scanned;
  std::vector<DtrekAxis> axes = dtrek_axes(path, smv, "CRYSTAL_");
  std::ranges::reverse(axes);
  for (const DtrekAxis& axis : axes) {
    if (!axis.is_rotation) continue;
    if (axis.name == smv.text("ROTATION_AXIS_NAME")) scanned = stack.size();
    stack.push_back({axis.direction, axis.setting});
  }
  if (scanned) {
    experiment.goniometer = stack_of_axes(stack, *scanned);
  } else {
    experiment.goniometer.axis = dtrek_vector(smv.numbers("ROTATION_VECTOR"), 0, {1, 0, 0});
  }
}

}  // namespace harker
