#include <nlohmann/json.hpp>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/dials/expt.h"

namespace harker {
namespace {

// Keys are written in DIALS's order.
using OrderedJson = nlohmann::ordered_json;

// Adding zero turns -0 into 0, so that no "-0.0" is written.
OrderedJson flat_json(const Vec3& v) { return {v.x + 0.0, v.y + 0.0, v.z + 0.0}; }

template <class From>
OrderedJson flat_json(const Matrix<Cartesian, From>& matrix) {
  OrderedJson values = OrderedJson::array();
  for (const auto& row : matrix.rows) values.insert(values.end(), {row.x, row.y, row.z});
  return values;
}

OrderedJson imageset_json(const Experiment& experiment) {
  OrderedJson json{{"__id__", "ImageSequence"}, {"template", experiment.images.path.string()}};
  const FrameRange& frames = experiment.scan.frames;
  for (int n = frames.first; experiment.images.is_stack && n <= frames.last; ++n) {
    json["single_file_indices"].push_back(n - 1);
  }
  for (const char* key : {"mask", "gain", "pedestal", "dx", "dy"}) json[key] = nullptr;
  if (!experiment.images.mask.empty()) json["mask"] = experiment.images.mask.string();
  json["params"] = OrderedJson::object();
  return json;
}

OrderedJson beam_json(const Beam& beam) {
  return {{"__id__", "monochromatic"},
          {"direction", flat_json(beam.direction)},
          {"wavelength", beam.wavelength},
          {"divergence", 0.0},
          {"sigma_divergence", 0.0},
          {"polarization_normal", flat_json(beam.polarization_normal)},
          {"polarization_fraction", beam.polarization_fraction},
          {"flux", 0.0},
          {"transmission", 1.0},
          {"probe", beam.probe == Probe::electron ? "electron" : "x-ray"},
          {"sample_to_source_distance", 0.0}};
}

OrderedJson panel_json(const Panel& panel) {
  OrderedJson masked = OrderedJson::array();
  for (const Rectangle& any : panel.masked) {
    if (const Rectangle r = any.within(panel.bounds()); !r.empty()) {
      masked.push_back({r.x0, r.y0, r.x1, r.y1});
    }
  }
  return {{"name", panel.name},
          {"type", "SENSOR_PAD"},
          {"fast_axis", flat_json(panel.fast)},
          {"slow_axis", flat_json(panel.slow)},
          {"origin", flat_json(panel.origin)},
          {"raw_image_offset", {panel.frame_x, panel.frame_y}},
          {"image_size", {panel.width, panel.height}},
          {"pixel_size", {panel.pixel_size.x, panel.pixel_size.y}},
          {"trusted_range",
           {panel.trusted_min.value_or(0) * 1.0, panel.trusted_max - panel.added_pedestal}},
          {"thickness", panel.thickness},
          {"material", panel.material},
          {"mu", panel.mu},
          {"identifier", ""},
          {"mask", masked},
          {"gain", panel.gain},
          {"pedestal", panel.pedestal - panel.added_pedestal},
          {"px_mm_strategy",
           {{"type", panel.parallax ? "ParallaxCorrectedPxMmStrategy" : "SimplePxMmStrategy"}}}};
}

OrderedJson detector_json(const Detector& detector) {
  OrderedJson json{
      {"panels", OrderedJson::array()},
      {"hierarchy",
       panel_json({.name = "", .slow = {0, 1, 0}, .pixel_size = {}, .trusted_max = 0})}};
  for (size_t i = 0; i < detector.panels.size(); ++i) {
    json["panels"].push_back(panel_json(detector.panels[i]));
    json["hierarchy"]["children"].push_back(OrderedJson{{"panel", i}});
  }
  return json;
}

OrderedJson scan_json(const Scan& scan, const std::string& identifier) {
  OrderedJson properties, valid = OrderedJson::array();
  for (int n = scan.frames.first; n <= scan.frames.last; ++n) {
    properties["epochs"].push_back(0.0);
    properties["exposure_time"].push_back(0.0);
    properties["oscillation"].push_back(degrees(scan.angle_at(n - 1)));
    if (scan.is_excluded(n)) continue;
    if (valid.empty() || valid.back()[1] != n - 1) valid.push_back({n, n});
    valid.back()[1] = n;
  }
  if (scan.frames.count() == 1) properties["oscillation_width"].push_back(degrees(scan.width));
  return {{"image_range", {scan.frames.first, scan.frames.last}},
          {"batch_offset", 0},
          {"properties", properties},
          {"valid_image_ranges",
           scan.excluded.empty() ? OrderedJson::object() : OrderedJson{{identifier, valid}}}};
}

OrderedJson crystal_json(const Crystal& crystal) {
  const RealBasis basis = crystal.basis.inverse();
  OrderedJson json{{"__id__", "crystal"},
                   {"real_space_a", flat_json(basis.rows[0])},
                   {"real_space_b", flat_json(basis.rows[1])},
                   {"real_space_c", flat_json(basis.rows[2])},
                   {"space_group_hall_symbol", crystal.group.hall_symbol()}};
  for (const ReciprocalBasis& point : crystal.scan_points) {
    json["A_at_scan_points"].push_back(flat_json(point));
  }
  return json;
}

void add_domains(const Crystal& crystal, OrderedJson& json) {
  for (const auto& [turn, fraction] : crystal.domains) {
    json["domains"].push_back({{"rotation", flat_json(turn)}, {"fraction", fraction}});
  }
}

OrderedJson harker_json(const Experiment& e) {
  OrderedJson json{{"format_version", kExptExtensionVersion},
                   {"bandwidth", e.beam.bandwidth},
                   {"medium", kMediumNames[static_cast<size_t>(e.beam.medium)]},
                   {"gain_is_known", e.detector.panels.front().gain_is_known}};
  for (const OtherLattice& other : e.other_lattices) {
    OrderedJson own = crystal_json(other.crystal);
    own["strength"] = other.strength;
    add_domains(other.crystal, own);
    json["other_lattices"].push_back(std::move(own));
  }
  if (e.crystal) add_domains(*e.crystal, json);
  for (size_t n = 0; n < e.detector.panels.size(); ++n) {
    for (const auto& [area, shift] : e.detector.panels[n].modules) {
      json["modules"].push_back({{"panel", n},
                                 {"area", {area.x0, area.y0, area.x1, area.y1}},
                                 {"shift", {shift.x, shift.y}}});
    }
  }
  for (const Vec3& position : e.crystal_positions) {
    json["crystal_positions"].push_back(flat_json(position));
  }
  for (const auto& [frame, turn] : e.slips) {
    json["slips"].push_back({{"frame", frame}, {"rotation", flat_json(turn)}});
  }
  if (!e.flux.empty()) json["flux"] = e.flux;
  return json;
}

}  // namespace

std::string expt_text(const std::vector<const Experiment*>& experiments) {
  OrderedJson list{{"__id__", "ExperimentList"}};
  for (const char* kind : {"experiment", "imageset", "beam", "detector", "goniometer", "scan",
                           "crystal", "profile", "scaling_model"}) {
    list[kind] = OrderedJson::array();
  }
  for (const Experiment* e : experiments) {
    OrderedJson entry{{"__id__", "Experiment"}, {"identifier", e->identifier}};
    const auto add = [&](const char* kind, OrderedJson model) {
      entry[kind] = list[kind].size();
      list[kind].push_back(std::move(model));
    };
    add("beam", beam_json(e->beam));
    add("detector", detector_json(e->detector));
    add("goniometer", {{"rotation_axis", flat_json(e->goniometer.axis)},
                       {"fixed_rotation", flat_json(e->goniometer.datum)},
                       {"setting_rotation", flat_json(Mat3::identity())}});
    add("scan", scan_json(e->scan, e->identifier));
    add("imageset", imageset_json(*e));
    if (e->crystal) add("crystal", crystal_json(*e->crystal));
    if (e->widths) {
      add("profile", {{"__id__", "gaussian_rs"},
                      {"n_sigma", 3.0},
                      {"sigma_b", degrees(e->widths->divergence)},
                      {"sigma_m", degrees(e->widths->mosaicity)}});
    }
    entry["harker"] = harker_json(*e);
    list["experiment"].push_back(entry);
  }
  return list.dump(2, ' ', true, OrderedJson::error_handler_t::replace) + "\n";
}

void write_expt(const std::filesystem::path& path,
                const std::vector<const Experiment*>& experiments) {
  write_whole(path, expt_text(experiments));
}

}  // namespace harker
