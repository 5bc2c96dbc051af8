#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/formats/dials/expt.h"

namespace harker {
namespace {

using Json = nlohmann::json;

template <class Frame = Cartesian>
Vector<Frame> vector_at(const Json& values, size_t first = 0) {
  return {values.at(first).get<double>(), values.at(first + 1).get<double>(),
          values.at(first + 2).get<double>()};
}

template <class From = Cartesian>
Matrix<Cartesian, From> matrix_of(const Json& values) {
  return {{vector_at<From>(values, 0), vector_at<From>(values, 3), vector_at<From>(values, 6)}};
}

Beam read_beam(const Json& json) {
  Beam beam{.direction = vector_at(json.at("direction")).unit(),
            .wavelength = json.at("wavelength").get<double>()};
  beam.polarization_fraction = json.value("polarization_fraction", beam.polarization_fraction);
  if (json.contains("polarization_normal")) {
    beam.polarization_normal = vector_at(json["polarization_normal"]);
  }
  if (json.value("probe", "") == "electron") beam.probe = Probe::electron;
  return beam;
}

Panel read_panel(const Json& json) {
  Panel panel{.name = json.value("name", "Panel"),
              .origin = vector_at(json.at("origin")),
              .fast = vector_at(json.at("fast_axis")).unit(),
              .slow = vector_at(json.at("slow_axis")).unit(),
              .pixel_size = {json.at("pixel_size").at(0).get<double>(),
                             json.at("pixel_size").at(1).get<double>()},
              .width = json.at("image_size").at(0).get<int>(),
              .height = json.at("image_size").at(1).get<int>(),
              .trusted_max = json.at("trusted_range").at(1).get<double>(),
              .gain = json.value("gain", 1.0),
              .pedestal = json.value("pedestal", 0.0),
              .material = json.value("material", ""),
              .thickness = json.value("thickness", 0.0),
              .mu = json.value("mu", 0.0)};
  panel.gain_is_known = panel.gain != 1 || json.value("type", "") == "SENSOR_PAD";
  // DIALS writes 0, and before 2022 wrote -1, also where no header gave a limit.
  if (const auto lowest = json.at("trusted_range").at(0).get<double>(); lowest > 0 || lowest < -1) {
    panel.trusted_min = static_cast<int>(std::clamp(lowest, -1e9, 1e9));
  }
  const auto offset = json.value("raw_image_offset", std::array{0, 0});
  panel.frame_x = offset[0];
  panel.frame_y = offset[1];
  for (const auto& r : json.value("mask", std::vector<std::array<int, 4>>())) {
    panel.masked.push_back({r[0], r[1], r[2], r[3]});
  }
  const std::string mapping = json.value("px_mm_strategy", Json::object()).value("type", "");
  panel.parallax =
      mapping.find("Parallax") != std::string::npos && panel.mu > 0 && panel.thickness > 0;
  return panel;
}

// Each panel is given in the frame of its group, and each group in that of its parent.
void place_panels(const Json& hierarchy, std::vector<Panel>& panels) {
  struct Node {
    const Json* json;
    Mat3 axes;
    Vec3 origin;
  };
  for (std::vector<Node> open{{&hierarchy, Mat3::identity(), {}}}; !open.empty();) {
    const auto [json, axes, origin] = open.back();
    open.pop_back();
    if (json->contains("panel")) {
      Panel& panel = panels.at(json->at("panel").get<size_t>());
      panel.origin = origin + axes * panel.origin;
      panel.fast = axes * panel.fast;
      panel.slow = axes * panel.slow;
      continue;
    }
    const Vec3 fast = vector_at(json->at("fast_axis")).unit();
    const Vec3 slow = vector_at(json->at("slow_axis")).unit();
    for (const Json& child : json->at("children")) {
      open.push_back({&child, axes * Mat3::from_columns(fast, slow, fast.cross(slow)),
                      origin + axes * vector_at(json->at("origin"))});
    }
  }
}

Goniometer read_goniometer(const Json& json) {
  if (json.contains("axes")) {
    std::vector<GoniometerAxis> axes;
    axes.reserve(json["axes"].size());
    for (size_t i = 0; i < json["axes"].size(); ++i) {
      axes.push_back({vector_at(json["axes"][i]), radians(json.at("angles").at(i).get<double>())});
    }
    return stack_of_axes(axes, json.at("scan_axis").get<size_t>());
  }
  const auto rotation_at = [&](const char* key) {
    return json.contains(key) ? matrix_of(json[key]) : Mat3::identity();
  };
  return {rotation_at("setting_rotation") * vector_at(json.at("rotation_axis")).unit(),
          rotation_at("setting_rotation") * rotation_at("fixed_rotation")};
}

Scan read_scan(const Json& json, const std::string& identifier) {
  const auto range = json.at("image_range").get<std::array<int, 2>>();
  Scan scan{{range[0], range[1]}};
  if (!json.contains("properties")) {
    scan.start = radians(json.at("oscillation").at(0).get<double>());
    scan.width = radians(json.at("oscillation").at(1).get<double>());
  } else if (const Json& properties = json["properties"]; properties.contains("oscillation")) {
    const auto starts = properties["oscillation"].get<std::vector<double>>();
    scan.start = radians(starts.at(0));
    scan.width = radians(starts.size() > 1
                             ? (starts.back() - starts[0]) / static_cast<double>(starts.size() - 1)
                             : properties.at("oscillation_width").at(0).get<double>());
  }
  auto valid = json.value("valid_image_ranges", Json::object())
                   .value(identifier, std::vector<std::array<int, 2>>());
  if (valid.empty()) return scan;
  std::ranges::sort(valid);
  valid.push_back({scan.frames.last + 1, scan.frames.last + 1});
  int next = scan.frames.first;
  for (const auto& [first, last] : valid) {
    if (first > next) scan.excluded.push_back({next, first - 1});
    next = std::max(next, last + 1);
  }
  return scan;
}

Crystal read_crystal(const std::filesystem::path& path, const Json& json, const Scan& scan) {
  const RealBasis basis{{vector_at(json.at("real_space_a")), vector_at(json.at("real_space_b")),
                         vector_at(json.at("real_space_c"))}};
  const auto symbol = json.at("space_group_hall_symbol").get<std::string>();
  const auto setting = SpaceGroup::tabulated_setting(symbol);
  if (!setting) {
    throw InputError(path, fmt::format("the space group '{}' is not known", symbol));
  }
  Crystal crystal{basis.inverse(), setting->first};
  for (const Json& point : json.value("A_at_scan_points", Json::array())) {
    crystal.scan_points.push_back(matrix_of<Indices>(point));
  }
  if (!crystal.scan_points.empty() && std::ssize(crystal.scan_points) != scan.frames.count() + 1) {
    throw InputError(path, "a crystal's scan points do not match its scan");
  }
  if (setting->second != BasisChange()) crystal.change_basis(setting->second, setting->first);
  return crystal;
}

std::vector<Domain> read_domains(const Json& json) {
  std::vector<Domain> domains;
  for (const Json& domain : json.value("domains", Json::array())) {
    domains.push_back({vector_at(domain.at("rotation")), domain.at("fraction").get<double>()});
  }
  return domains;
}

void read_harker_member(const std::filesystem::path& path, const Json& json,
                        Experiment& experiment) {
  if (json.at("format_version").get<int>() > kExptExtensionVersion) {
    throw InputError(path, "it was written by a later version of Harker");
  }
  experiment.beam.bandwidth = json.at("bandwidth").get<double>();
  experiment.beam.medium = medium_named(json.at("medium").get<std::string>()).value_or(Medium::air);
  for (Panel& panel : experiment.detector.panels) {
    panel.gain_is_known = json.at("gain_is_known").get<bool>();
    // Version 1 counted the pedestal that the reader adds to signed MRC pixels as the file's own.
    if (json.at("format_version") == 1 && panel.pedestal >= kSignedPedestal / 2.0 &&
        plain_name(experiment.images.path).find(".mrc") != std::string::npos) {
      panel.added_pedestal = kSignedPedestal;
      panel.trusted_min = -kSignedPedestal;
    }
  }
  for (const Json& other : json.value("other_lattices", Json::array())) {
    experiment.other_lattices.push_back(
        {read_crystal(path, other, experiment.scan), other.at("strength").get<double>()});
    experiment.other_lattices.back().crystal.domains = read_domains(other);
  }
  if (experiment.crystal) experiment.crystal->domains = read_domains(json);
  for (const Json& module : json.value("modules", Json::array())) {
    const auto panel = module.at("panel").get<size_t>();
    if (panel >= experiment.detector.panels.size()) {
      throw InputError(path, "a module is on no panel");
    }
    const auto [x0, y0, x1, y1] = module.at("area").get<std::array<int, 4>>();
    const auto [x, y] = module.at("shift").get<std::array<double, 2>>();
    experiment.detector.panels[panel].modules.push_back({{x0, y0, x1, y1}, {x, y}});
  }
  for (const Json& position : json.value("crystal_positions", Json::array())) {
    experiment.crystal_positions.push_back(vector_at(position));
  }
  for (const Json& slip : json.value("slips", Json::array())) {
    experiment.slips.push_back({slip.at("frame").get<int>(), vector_at(slip.at("rotation"))});
  }
  experiment.flux = json.value("flux", std::vector<double>());
}

Experiment read_experiment(const std::filesystem::path& path, const Json& list, const Json& entry) {
  const auto has = [&](const char* kind) { return entry.contains(kind) && !entry[kind].is_null(); };
  const auto model = [&](const char* kind) -> const Json& {
    return list.at(kind).at(entry.at(kind).get<size_t>());
  };
  Experiment experiment{.identifier = entry.value("identifier", ""),
                        .beam = read_beam(model("beam"))};
  for (const Json& panel : model("detector").at("panels")) {
    experiment.detector.panels.push_back(read_panel(panel));
  }
  if (model("detector").contains("hierarchy")) {
    place_panels(model("detector")["hierarchy"], experiment.detector.panels);
  }
  experiment.scan = has("scan") ? read_scan(model("scan"), experiment.identifier) : Scan{{1, 1}};
  if (has("goniometer")) {
    experiment.goniometer = read_goniometer(model("goniometer"));
  } else {
    experiment.scan.width = 0;
  }
  experiment.images.path = path;
  if (has("imageset") && model("imageset").contains("template")) {
    const auto images = path.parent_path() / model("imageset")["template"].get<std::string>();
    experiment.images = {std::filesystem::absolute(images.empty() ? path : images),
                         model("imageset").contains("single_file_indices")};
    if (const Json mask = model("imageset").value("mask", Json());
        mask.is_string() && !mask.get<std::string>().empty()) {
      experiment.images.mask =
          std::filesystem::absolute(path.parent_path() / mask.get<std::string>());
    }
  }
  if (has("imageset") && !model("imageset").value("images", Json()).empty()) {
    // A still names its own file, and its place in that if the file has several.
    const Json& imageset = model("imageset");
    const Json indices = imageset.value("single_file_indices", Json());
    experiment.images = {
        std::filesystem::absolute(path.parent_path() / imageset["images"].at(0).get<std::string>()),
        !indices.empty()};
    if (!has("scan") && indices.size() == 1) {
      const int number = std::clamp(indices.at(0).get<int>(), 0, kMaxFrames - 1) + 1;
      experiment.scan.frames = {number, number};
    }
  }
  if (has("crystal")) experiment.crystal = read_crystal(path, model("crystal"), experiment.scan);
  if (has("profile") && model("profile").value("sigma_m", Json()).is_number()) {
    experiment.widths = {radians(model("profile").at("sigma_b").get<double>()),
                         radians(model("profile").at("sigma_m").get<double>())};
  }
  experiment.make_scan_forward();
  experiment.infer_probe();
  if (entry.contains("harker")) read_harker_member(path, entry["harker"], experiment);
  experiment.check(path);
  return experiment;
}

std::vector<std::string> unapplied_models(const Json& list) {
  struct Part {
    const char *model, *key, *what;
  };
  std::vector<std::string> found;
  for (const auto& [model, key, what] : std::initializer_list<Part>{
           {"beam", "s0_at_scan_points", "the scan-varying beam (s0_at_scan_points)"},
           {"beam", "wavelength_range", "the polychromatic beam"},
           {"goniometer", "setting_rotation_at_scan_points", "the scan-varying goniometer"},
           {"imageset", "dx", "the distortion map dx"},
           {"imageset", "dy", "the distortion map dy"},
           {"imageset", "gain", "the gain map"},
           {"imageset", "pedestal", "the pedestal map"}}) {
    for (const Json& one : list.value(model, Json::array())) {
      const Json value = one.is_object() ? one.value(key, Json()) : Json();
      if (value.empty() || (value.is_string() && value.get<std::string>().empty())) continue;
      found.emplace_back(what);
      break;
    }
  }
  return found;
}

}  // namespace

std::vector<BasisChange> read_expt_reindexing(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  // Only a Hall symbol's own change of basis, in brackets, makes a setting that is not tabulated.
  if (text.find(')') == std::string::npos) return {};
  const Json list = Json::parse(text);
  std::vector<BasisChange> changes;
  for (const Json& entry : list.at("experiment")) {
    BasisChange& change = changes.emplace_back();
    if (entry.value("crystal", Json()).is_null()) continue;
    const Json& crystal = list.at("crystal").at(entry["crystal"].get<size_t>());
    const auto setting = SpaceGroup::tabulated_setting(crystal.at("space_group_hall_symbol"));
    if (setting) change = setting->second;
  }
  return changes;
}

std::vector<Experiment> read_expt(const std::filesystem::path& path,
                                  std::vector<std::string>* notes) {
  return parse_expt(path, read_text(path), notes);
}

std::vector<Experiment> parse_expt(const std::filesystem::path& path, std::string_view text,
                                   std::vector<std::string>* notes) {
  std::vector<Experiment> experiments;
  try {
    const Json list = Json::parse(text);
    for (const Json& entry : list.at("experiment")) {
      experiments.push_back(read_experiment(path, list, entry));
    }
    if (const auto unapplied = unapplied_models(list); notes != nullptr && !unapplied.empty()) {
      notes->push_back(fmt::format("These parts of {} are not applied: {}.",
                                   path.filename().string(), fmt::join(unapplied, ", ")));
    }
  } catch (const Json::exception& error) {
    throw InputError(path, fmt::format("it is not a DIALS experiment list ({})", error.what()));
  } catch (const std::out_of_range&) {
    throw InputError(path,
                     "its detector names a panel, or its scan an angle, that it does not have");
  }
  if (experiments.empty()) throw InputError(path, "it lists no experiment");
  return experiments;
}

}  // namespace harker
