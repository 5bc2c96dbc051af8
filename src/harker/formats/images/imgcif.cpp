#include "harker/formats/images/imgcif.h"

#include <algorithm>

#include "harker/core/error.h"
#include "harker/formats/bytes/cif_columns.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

struct Axis {
  bool is_rotation = false, is_goniometer = false;
  std::string carrier;
  Vec3 direction, offset;
  /// In radians or millimetres: the setting, and its change over the frame.
  double value = 0, step = 0;
};

// One row of a category. What is absent is empty, or zero.
struct Row {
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

std::vector<Row> rows_of(const CifColumns& columns, const std::string& category,
                         const std::string& key) {
  std::vector<Row> rows;
  for (Row row{&columns, category, 0}; !row.text(key).empty(); ++row.index) rows.push_back(row);
  return rows;
}

class AxisTable {
 public:
  explicit AxisTable(const CifColumns& columns) {
    for (const Row& row : rows_of(columns, "_axis", "id")) {
      axes_[row.text("id")] = {row.text("type") == "rotation",
                               row.text("equipment") == "goniometer", row.text("depends_on"),
                               row.vector("vector").unit(), row.vector("offset")};
    }
    for (const Row& row : rows_of(columns, "_diffrn_scan_axis", "axis_id")) {
      Axis& axis = axes_.at(row.text("axis_id"));
      axis.value =
          axis.is_rotation ? radians(row.number("angle_start")) : row.number("displacement_start");
      axis.step = radians(row.number("angle_increment"));
    }
    for (const Row& row : rows_of(columns, "_diffrn_scan_frame_axis", "axis_id")) {
      Axis& axis = axes_.at(row.text("axis_id"));
      axis.value = axis.is_rotation ? radians(row.number("angle")) : row.number("displacement");
    }
  }

  /// From the axis itself down to the base.
  std::vector<Axis> chain(std::string id) const {
    std::vector<Axis> links;
    for (; !id.empty(); id = links.back().carrier) {
      if (links.size() > axes_.size()) throw std::runtime_error("an axis depends on itself");
      links.push_back(axes_.at(id));
    }
    return links;
  }

  /// The turning axes under the crystal.
  std::vector<Axis> goniometer() const {
    std::vector<Axis> longest;
    for (const auto& [id, axis] : axes_) {
      if (axis.is_goniometer && chain(id).size() > longest.size()) longest = chain(id);
    }
    std::erase_if(longest, [](const Axis& axis) { return !axis.is_rotation; });
    return longest;
  }

 private:
  std::map<std::string, Axis> axes_;
};

void place_panel(const CifColumns& columns, const AxisTable& axes, Panel& panel) {
  const auto dimensions = rows_of(columns, "_array_structure_list", "axis_set_id");
  const auto steps = rows_of(columns, "_array_structure_list_axis", "axis_set_id");
  if (dimensions.size() != 2 || steps.size() != 2) {
    throw std::runtime_error("it is not one flat array");
  }
  size_t deepest = 0;
  Vec3 shift;
  for (const Row& dimension : dimensions) {
    const Row& row = steps[steps[0].text("axis_set_id") == dimension.text("axis_set_id") ? 0 : 1];
    const std::vector<Axis> links = axes.chain(row.text("axis_id"));
    Vec3 direction = links.at(0).direction, origin;
    for (const Axis& link : links) {
      const Mat3 turn = link.is_rotation ? rotation(link.direction, link.value) : Mat3::identity();
      direction = turn * direction;
      origin =
          turn * origin + link.offset + (link.is_rotation ? Vec3() : link.direction * link.value);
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

void read_block(const CifColumns& columns, Experiment& experiment) {
  Panel& panel = experiment.detector.panels.front();
  double& wavelength = experiment.beam.wavelength;
  wavelength = Row{&columns, "_diffrn_radiation_wavelength", 0}.number("wavelength", wavelength);
  panel.trusted_max =
      Row{&columns, "_array_intensities", 0}.number("overload", panel.trusted_max + 1) - 1;
  const AxisTable axes(columns);
  place_panel(columns, axes, panel);

  const std::vector<Axis> links = axes.goniometer();
  if (links.empty()) return;
  const auto scanned =
      std::ranges::max_element(links, {}, [](const Axis& axis) { return std::abs(axis.step); });
  std::vector<GoniometerAxis> stack;
  stack.reserve(links.size());
  for (const Axis& link : links) stack.push_back({link.direction, link.value});
  experiment.goniometer = stack_of_axes(stack, scanned - links.begin());
  experiment.scan.start = scanned->value;
  experiment.scan.width = scanned->step;
}

}  // namespace

void read_imgcif_geometry(const std::filesystem::path& path, std::string_view text,
                          Experiment& experiment) {
  // The text ends inside the field that holds the image.
  const std::string closed = std::string(text) + "\n;\n";
  try {
    read_block(read_cif_columns(closed), experiment);
  } catch (const std::out_of_range&) {
    throw InputError(path, "its imgCIF header uses an axis that it does not define");
  } catch (const std::runtime_error& error) {
    throw InputError(path, std::string("its imgCIF header cannot be used: ") + error.what());
  }
}

}  // namespace harker
