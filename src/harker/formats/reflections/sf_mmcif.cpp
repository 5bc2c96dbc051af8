// Structure factors as the Protein Data Bank keeps them.
#include <fmt/core.h>

#include <algorithm>

#include "harker/formats/bytes/cif_columns.h"
#include "harker/formats/bytes/library_faults.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/reflections/reflection_columns.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// The _refln items that are read, with their MTZ column types. The choice of columns relies on the
// order: each sigma follows its value, and each (-) its (+).
constexpr std::string_view kReflnColumns =
    "F_meas_au:F F_meas_sigma_au:Q F_meas:F F_meas_sigma:Q intensity_meas:J intensity_sigma:Q "
    "F_squared_meas:J F_squared_sigma:Q pdbx_F_plus:G pdbx_F_plus_sigma:L pdbx_F_minus:G "
    "pdbx_F_minus_sigma:L pdbx_I_plus:K pdbx_I_plus_sigma:M pdbx_I_minus:K pdbx_I_minus_sigma:M "
    "F_calc:F F_calc_au:F pdbx_r_free_flag:I";

// A standard uncertainty may follow in brackets.
double number_in(const fs::path& path, const std::string& tag, std::string_view text) {
  if (text.empty()) return NAN;
  const auto number = parse_number(text.substr(0, text.find('(')));
  if (!number) throw InputError(path, fmt::format("{} has '{}', which is no number", tag, text));
  return *number;
}

std::optional<std::string> first_value(const CifColumns& block,
                                       std::initializer_list<const char*> tags) {
  for (const char* tag : tags) {
    const auto found = block.find(tag);
    if (found != block.end() && !found->second.front().empty()) return found->second.front();
  }
  return std::nullopt;
}

void read_cell_and_group(const fs::path& path, const CifColumns& block, ReflectionColumns& table) {
  const auto number = [&](const char* tag) {
    return number_in(path, tag, first_value(block, {tag}).value_or(""));
  };
  const Cell cell{number("_cell.length_a"),   number("_cell.length_b"),
                  number("_cell.length_c"),   number("_cell.angle_alpha"),
                  number("_cell.angle_beta"), number("_cell.angle_gamma")};
  if (!table.cell && std::isfinite(cell.volume()) && cell.is_valid()) table.cell = cell;
  const auto name =
      first_value(block, {"_symmetry.space_group_name_h-m", "_space_group.name_h-m_alt",
                          "_symmetry.int_tables_number", "_space_group.it_number"});
  if (table.group || !name) return;
  table.group = SpaceGroup::named(*name, table.cell.value_or(Cell()));
  if (!table.group) throw InputError(path, "the space group '" + *name + "' is not known");
}

// _refln.status is "f" for the test set, and "x" or "-" where there is no usable measurement.
void apply_status(const std::vector<std::string>& status, ReflectionColumns& table) {
  ReflectionColumn flags{"status", 'I'};
  for (size_t i = 0; i < status.size(); ++i) {
    const std::string letter = lower_case(status[i]);
    flags.values.push_back(letter == "f" ? 0 : 1);
    if (letter != "x" && letter != "-") continue;
    flags.values.back() = NAN;
    for (ReflectionColumn& column : table.columns) column.values[i] = NAN;
  }
  if (std::ranges::count(flags.values, 0) > 0) {
    table.columns.insert(table.columns.begin(), std::move(flags));
  }
}

ReflectionColumns mmcif_columns(const fs::path& path, const std::string& text) {
  const CifColumns block = read_cif_columns(text, "_refln.index_h");
  const auto column = [&](const std::string& name) {
    const auto found = block.find("_refln." + lower_case(name));
    return found == block.end() ? nullptr : &found->second;
  };
  const std::array indices{column("index_h"), column("index_k"), column("index_l")};
  if (std::ranges::any_of(indices, [&](const auto* c) {
        return c == nullptr || c->size() != indices[0]->size();
      })) {
    throw InputError(path, "this CIF has no merged reflections (_refln.index_h, _k and _l)");
  }
  ReflectionColumns table;
  read_cell_and_group(path, block, table);
  if (!table.cell || !table.group) read_cell_and_group(path, read_cif_columns(text), table);
  for (size_t i = 0; i < indices[0]->size(); ++i) {
    const auto index = [&](int n) { return number_in(path, "an index", (*indices[n])[i]); };
    table.hkl.push_back(checked_indices(path, {index(0), index(1), index(2)}));
  }
  const double wavelength =
      parse_number(first_value(block, {"_diffrn_radiation_wavelength.wavelength"}).value_or(""))
          .value_or(0);
  for (const std::string_view entry : split(kReflnColumns)) {
    ReflectionColumn parsed{
        std::string(entry.substr(0, entry.size() - 2)), entry.back(), {}, 0, wavelength};
    const auto* values = column(parsed.label);
    if (values == nullptr || values->size() != table.hkl.size()) continue;
    for (const std::string& value : *values) {
      parsed.values.push_back(static_cast<float>(number_in(path, parsed.label, value)));
    }
    table.columns.push_back(std::move(parsed));
  }
  if (const auto* status = column("status");
      status != nullptr && status->size() == table.hkl.size()) {
    apply_status(*status, table);
  }
  return table;
}

}  // namespace

ReflectionColumns read_mmcif_columns(const fs::path& path, const std::string& text) {
  return naming_file_in_faults(path, "this CIF cannot be read",
                               [&] { return mmcif_columns(path, text); });
}

}  // namespace harker
