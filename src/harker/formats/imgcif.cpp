#include "harker/formats/imgcif.h"

#include <gemmi/cif.hpp>
#include <map>

#include "harker/core/error.h"
#include "harker/formats/text.h"

namespace harker {
namespace {

namespace cif = gemmi::cif;

struct Axis {
  bool is_rotation = false, is_goniometer = false;
  std::string carrier;
  Vec3 direction, offset;
  /// In radians or millimetres: the setting, and its change over the frame.
  double value = 0, step = 0;
};

// CIF's "." and "?" count as zero.
double number(const std::string& text) { return parse_number(text).value_or(0); }

class AxisTable {
 public:
  explicit AxisTable(cif::Block& block) {
    for (auto row :
         block.find("_axis.", {"id", "type", "equipment", "depends_on", "vector[1]", "vector[2]",
                               "vector[3]", "?offset[1]", "?offset[2]", "?offset[3]"})) {
      const auto at = [&](int i) { return row.has(i) ? number(row[i]) : 0; };
      axes_[row.str(0)] = {row.str(1) == "rotation",
                           row.str(2) == "goniometer",
                           row.str(3),
                           Vec3{at(4), at(5), at(6)}.unit(),
                           {at(7), at(8), at(9)}};
    }
    for (auto row : block.find("_diffrn_scan_axis.", {"axis_id", "?angle_start", "?angle_increment",
                                                      "?displacement_start"})) {
      const auto at = [&](int i) { return row.has(i) ? number(row[i]) : 0; };
      Axis& axis = axes_.at(row.str(0));
      axis.value = axis.is_rotation ? radians(at(1)) : at(3);
      axis.step = radians(at(2));
    }
    for (auto row : block.find("_diffrn_scan_frame_axis.", {"axis_id", "angle", "displacement"})) {
      Axis& axis = axes_.at(row.str(0));
      axis.value = axis.is_rotation ? radians(number(row[1])) : number(row[2]);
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

void place_panel(cif::Block& block, const AxisTable& axes, Panel& panel) {
  auto dimensions = block.find("_array_structure_list.", {"precedence", "axis_set_id"});
  auto steps = block.find("_array_structure_list_axis.",
                          {"axis_set_id", "axis_id", "displacement", "displacement_increment"});
  if (dimensions.length() != 2 || steps.length() != 2)
    throw std::runtime_error("it is not one flat array");
  size_t deepest = 0;
  Vec3 shift;
  for (auto dimension : dimensions) {
    auto row = steps.find_row(dimension.str(1));
    const std::vector<Axis> links = axes.chain(row.str(1));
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
    shift += direction * number(row[2]);
    const double step = number(row[3]);
    const bool is_fast = number(dimension[0]) == 1;
    (is_fast ? panel.fast : panel.slow) = step < 0 ? -direction : direction;
    (is_fast ? panel.pixel_size.x : panel.pixel_size.y) = std::abs(step);
  }
  panel.origin += shift;
}

void read_block(cif::Block& block, Experiment& experiment) {
  const auto first = [&](const char* tag, double otherwise) {
    auto values = block.find_values(tag);
    return values.length() > 0 ? parse_number(values[0]).value_or(otherwise) : otherwise;
  };
  Panel& panel = experiment.detector.panels.front();
  experiment.beam.wavelength =
      first("_diffrn_radiation_wavelength.wavelength", experiment.beam.wavelength);
  panel.trusted_max = first("_array_intensities.overload", panel.trusted_max + 1) - 1;
  const AxisTable axes(block);
  place_panel(block, axes, panel);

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
    cif::Document document = cif::read_memory(closed.data(), closed.size(), "header");
    read_block(document.blocks.at(0), experiment);
  } catch (const std::out_of_range&) {
    throw InputError(path, "its imgCIF header uses an axis that it does not define");
  } catch (const std::runtime_error& error) {
    throw InputError(path, std::string("its imgCIF header cannot be used: ") + error.what());
  }
}

}  // namespace harker
