#include "harker/formats/images/nexus_axes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "harker/core/error.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

// A longer chain is taken to be circular.
constexpr size_t kMaxChainLength = 64;

// The factor from a NeXus unit to millimetres or radians; nothing if the unit is unknown.
std::optional<double> unit_factor(const std::string& written) {
  static const std::map<std::string, double> kFactors{
      {"m", 1e3},           {"meter", 1e3},      {"metre", 1e3},
      {"cm", 10},           {"mm", 1},           {"millimeter", 1},
      {"millimetre", 1},    {"um", 1e-3},        {"µm", 1e-3},
      {"μm", 1e-3},         {"micron", 1e-3},    {"micrometer", 1e-3},
      {"micrometre", 1e-3}, {"nm", 1e-6},        {"nanometer", 1e-6},
      {"angstrom", 1e-7},   {"a", 1e-7},         {"Å", 1e-7},
      {"pm", 1e-9},         {"deg", radians(1)}, {"degree", radians(1)},
      {"rad", 1},           {"radian", 1}};
  std::string name = lower_case(written);
  if (name.size() > 3 && name.ends_with('s')) name.pop_back();
  const auto found = kFactors.find(name);
  return found == kFactors.end() ? std::nullopt : std::optional(found->second);
}

Vec3 vector_attribute(const Hdf5Node& node, const char* name) {
  const std::vector<double> v = node.numbers(name);
  return v.size() == 3 ? swap_nexus_and_imgcif({v[0], v[1], v[2]}) : Vec3();
}

}  // namespace

double NexusReader::factor(const Hdf5Node& field, const char* attribute,
                           const char* assumed) const {
  std::string units = field.text(attribute);
  if (units.empty()) {
    units = assumed;
    const std::string note = fmt::format("{} has no units; {} is assumed.", field.path(), assumed);
    if (std::ranges::find(notes_, note) == notes_.end()) notes_.push_back(note);
  }
  if (const auto known = unit_factor(units)) return *known;
  throw InputError(field.file()->path(),
                   fmt::format("{} has the unknown units '{}'", field.path(), units));
}

std::vector<double> NexusReader::lengths(const Hdf5Node& field, const char* assumed_units) const {
  std::vector<double> values = field.numbers();
  const double unit = values.empty() ? 0 : factor(field, "units", assumed_units);
  for (double& value : values) value *= unit;
  return values;
}

std::optional<double> NexusReader::length(const Hdf5Node& field, const char* assumed_units) const {
  const std::vector<double> values = lengths(field, assumed_units);
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

std::vector<double> NexusReader::angles(const Hdf5Node& field) const {
  std::vector<double> values = field.numbers();
  // The fields beside an axis, such as its increment, often go without units.
  const double unit = field.text("units").empty() ? radians(1) : factor(field, "units", "deg");
  for (double& value : values) value *= unit;
  return values;
}

Hdf5Node NexusReader::depends_on(const Hdf5Node& node) {
  const std::string name =
      node.is_dataset() ? node.text("depends_on") : (node / "depends_on").text();
  if (name.empty() || name == ".") return {};
  Hdf5Node carrier = (node.is_dataset() ? node.parent() : node) / name;
  if (!carrier) carrier = node / ("/" + name);
  if (!carrier) {
    throw InputError(node.file()->path(),
                     fmt::format("{} depends on {}, which is absent", node.path(), name));
  }
  return carrier;
}

std::vector<NexusAxis> NexusReader::chain(Hdf5Node axis) const {
  std::vector<NexusAxis> axes;
  for (; axis; axis = depends_on(axis)) {
    if (axes.size() == kMaxChainLength || axis.numbers().empty()) {
      throw InputError(axis.file()->path(), axis.path() + " has no value, or depends on itself");
    }
    const std::string type = lower_case(axis.text("transformation_type"));
    const std::string units = lower_case(axis.text("units"));
    const bool is_rotation =
        type.empty() ? units.starts_with("deg") || units.starts_with("rad") : type == "rotation";
    NexusAxis link{
        {is_rotation, vector_attribute(axis, "vector"), vector_attribute(axis, "offset")}, axis};
    if (link.direction.length() > 0) link.direction = link.direction.unit();
    link.values = link.is_rotation ? angles(axis) : lengths(axis);
    link.setting = link.values[0];
    if (link.offset.length() > 0) {
      const bool has_own_units = link.is_rotation || !axis.text("offset_units").empty();
      link.offset = link.offset * factor(axis, has_own_units ? "offset_units" : "units", "m");
    }
    axes.push_back(std::move(link));
  }
  return axes;
}

}  // namespace harker
