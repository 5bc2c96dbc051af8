// The geometry in a CBF's full imgCIF header.
#include <algorithm>

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/formats/bytes/cif_columns.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"

namespace harker {
namespace {

struct ImgCifAxis : ChainAxis {
  bool is_goniometer = false;
  std::string depends_on;
  // The rotation during one frame, in radians.
  double increment = 0;
};

// One row of a CIF category. An absent item reads as empty, or zero.
struct CifRow {
  const CifColumns* columns;
  std::string category;
  size_t index;

  std::string text(const std::string& name) const {
    const auto column = columns->find(category + "." + name);
    return column != columns->end() && index < column->second.size() ? column->second[index] : "";
  }
  double number(const std::string& name, double otherwise = 0) const {
    return parse_number(text(name)).value_or(otherwise);
  }
  Vec3 vector(const std::string& name) const {
    return {number(name + "[1]"), number(name + "[2]"), number(name + "[3]")};
  }
};

std::vector<CifRow> rows_of(const CifColumns& columns, const std::string& category,
                            const std::string& key) {
  std::vector<CifRow> rows;
  for (CifRow row{&columns, category, 0}; !row.text(key).empty(); ++row.index) rows.push_back(row);
  return rows;
}

class AxisTable {
 public:
  explicit AxisTable(const CifColumns& columns) {
    for (const CifRow& row : rows_of(columns, "_axis", "id")) {
      axes_[row.text("id")] = {
          {row.text("type") == "rotation", row.vector("vector").unit(), row.vector("offset")},
          row.text("equipment") == "goniometer",
          row.text("depends_on")};
    }
    for (const CifRow& row : rows_of(columns, "_diffrn_scan_axis", "axis_id")) {
      ImgCifAxis& axis = axes_.at(row.text("axis_id"));
      axis.setting =
          axis.is_rotation ? radians(row.number("angle_start")) : row.number("displacement_start");
      axis.increment = radians(row.number("angle_increment"));
    }
    for (const CifRow& row : rows_of(columns, "_diffrn_scan_frame_axis", "axis_id")) {
      ImgCifAxis& axis = axes_.at(row.text("axis_id"));
      axis.setting = axis.is_rotation ? radians(row.number("angle")) : row.number("displacement");
    }
  }

  // The axis and all that it depends on, down to the base.
  std::vector<ImgCifAxis> chain(std::string id) const {
    std::vector<ImgCifAxis> links;
    for (; !id.empty(); id = links.back().depends_on) {
      if (links.size() > axes_.size()) throw std::runtime_error("an axis depends on itself");
      links.push_back(axes_.at(id));
    }
    return links;
  }

  // The goniometer's rotation axes, from the crystal to the base.
  std::vector<ImgCifAxis> goniometer() const {
    std::vector<ImgCifAxis> longest;
    for (const auto& [id, axis] : axes_) {
      if (axis.is_goniometer && chain(id).size() > longest.size()) longest = chain(id);
    }
    std::erase_if(longest, [](const ImgCifAxis& axis) { return !axis.is_rotation; });
    return longest;
  }

 private:
  std::map<std::string, ImgCifAxis> axes_;
};

void place_panel(const CifColumns& columns, const AxisTable& axes, Panel& panel) {
  const auto dimensions = rows_of(columns, "_array_structure_list", "axis_set_id");
  const auto steps = rows_of(columns, "_array_structure_list_axis", "axis_set_id");
  if (dimensions.size() != 2 || steps.size() != 2) {
    throw std::runtime_error("it is not one flat array");
  }
  size_t deepest = 0;
  Vec3 shift;
  for (const CifRow& dimension : dimensions) {
    const CifRow& row =
        steps[steps[0].text("axis_set_id") == dimension.text("axis_set_id") ? 0 : 1];
    const std::vector<ImgCifAxis> links = axes.chain(row.text("axis_id"));
    Vec3 direction = links.at(0).direction, origin;
    for (const ImgCifAxis& link : links) {
      direction = link.rotate(direction);
      origin = link.move(origin);
    }
    // One pixel axis carries the other, whose chain therefore has all the offsets.
    if (links.size() > deepest) panel.origin = origin;
    deepest = std::max(deepest, links.size());
    shift += direction * row.number("displacement");
    const double step = row.number("displacement_increment");
    const bool is_fast = dimension.number("precedence") == 1;
    (is_fast ? panel.fast : panel.slow) = step < 0 ? -direction : direction;
    (is_fast ? panel.pixel_size.x : panel.pixel_size.y) = std::abs(step);
  }
  panel.origin += shift;
}

void read_imgcif_beam(const CifColumns& columns, SweepHeader& header) {
  Beam& beam = header.experiment.beam;
  set_wavelength(
      CifRow{&columns, "_diffrn_radiation_wavelength", 0}.number("wavelength", beam.wavelength),
      header.experiment);
  // Bruker writes the polarization under the wavelength's category.
  for (const char* category : {"_diffrn_radiation", "_diffrn_radiation_wavelength"}) {
    const CifRow row{&columns, category, 0};
    if (lower_case(row.text("probe")) == "electron") beam.probe = Probe::electron;
    const auto ratio = parse_number(row.text("polarizn_source_ratio"));
    // A miniCBF line is written for each frame, where these categories come from a template.
    if (!ratio || header.states_polarization) continue;
    // The ratio is (Ip - In) / (Ip + In), and the normal's angle is from y towards x.
    set_polarization((1 + *ratio) / 2, header);
    const double angle = radians(row.number("polarizn_source_norm"));
    beam.polarization_normal = {std::sin(angle), std::cos(angle), 0};
  }
}

void read_imgcif_response(const CifColumns& columns, SweepHeader& header) {
  Panel& panel = header.experiment.detector.panels.front();
  const CifRow row{&columns, "_array_intensities", 0};
  panel.trusted_max = row.number("overload", panel.trusted_max + 1) - 1;
  if (const double gain = row.number("gain", 1); gain != 1) {
    panel.gain = gain;
    panel.gain_is_known = true;
  }
  if (const std::string kind = lower_case(row.text("linearity"));
      !kind.empty() && kind != "linear") {
    header.notes.push_back(fmt::format(
        "The pixels' linearity, '{}', is not applied: they are taken as linear.", kind));
  }
}

void read_imgcif_block(const CifColumns& columns, SweepHeader& header) {
  read_imgcif_beam(columns, header);
  read_imgcif_response(columns, header);
  const AxisTable axes(columns);
  place_panel(columns, axes, header.experiment.detector.panels.front());
  for (const CifRow& row : rows_of(columns, "_array_structure_list", "axis_set_id")) {
    if (row.text("direction") != "decreasing") continue;
    header.notes.push_back(fmt::format(
        "The direction 'decreasing' of {} is not applied: the pixels run along its vector.",
        row.text("axis_set_id")));
  }
  const std::vector<ImgCifAxis> links = axes.goniometer();
  if (!links.empty()) set_goniometer(links, std::mem_fn(&ImgCifAxis::increment), header.experiment);
}

}  // namespace

void read_imgcif_geometry(const std::filesystem::path& path, std::string_view text,
                          SweepHeader& header) {
  // The text ends inside the field that holds the image.
  const std::string closed = std::string(text) + "\n;\n";
  try {
    read_imgcif_block(read_cif_columns(closed), header);
  } catch (const std::out_of_range&) {
    throw InputError(path, "its imgCIF header uses an axis that it does not define");
  } catch (const std::runtime_error& error) {
    throw InputError(path, std::string("its imgCIF header cannot be used: ") + error.what());
  }
}

}  // namespace harker
