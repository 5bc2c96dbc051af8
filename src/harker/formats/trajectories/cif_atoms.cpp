// The atoms of a small-molecule CIF, or of an mmCIF, in which each model is a frame. gemmi parses
// the text, but its two structure types do not serve here. Structure needs columns that such files
// may lack (id, occupancy, B) and gathers atoms by residue. In gemmi 0.5, SmallStructure drops the
// listed symmetry operations, the Hall symbol, the oxidation numbers and the flag of dummy atoms.
#include <fmt/core.h>

#include <cctype>
#include <gemmi/elem.hpp>

#include "harker/formats/bytes/cif_columns.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/trajectories/unit_cell_contents.h"

namespace harker {
namespace {

using CifValues = std::vector<std::string>;

// The element of a type symbol such as "Si4+", or of a label such as "Si1", "CL2" or "OW3". A label
// in capitals that starts with H or O is far more often hydrogen or oxygen than holmium or osmium.
std::string element_in(const std::string& text, bool is_label) {
  const std::string two = text.substr(0, 2);
  if (two.size() < 2 || std::isalpha(static_cast<unsigned char>(two[1])) == 0) {
    return text.substr(0, 1);
  }
  const bool is_light = is_label && (two[0] == 'H' || two[0] == 'O') &&
                        std::isupper(static_cast<unsigned char>(two[1])) != 0;
  return is_light || gemmi::find_element(two.c_str()) == gemmi::El::X ? text.substr(0, 1) : two;
}

class CifAtomReader {
 public:
  explicit CifAtomReader(LineReader& lines) : path_(lines.path()) {
    std::string text;
    while (lines.next()) {
      text.append(lines.line()).append("\n");
      structures_ += trimmed(lines.line()) == "_atom_site_fract_x" ? 1 : 0;
    }
    try {
      // Core CIF has _cell_length_a where mmCIF has _cell.length_a.
      for (auto& [tag, values] : read_cif_columns(text, "_atom_site")) {
        std::string plain = tag;
        std::ranges::replace(plain, '.', '_');
        columns_[plain] = std::move(values);
      }
    } catch (const std::runtime_error& error) {
      throw InputError(path_, fmt::format("it is not a whole CIF: {}", error.what()));
    }
    is_fractional_ =
        !column({"_atom_site_fract_x"}).empty() && column({"_atom_site_cartn_x"}).empty();
    read_symmetry();
  }

  bool operator()(AtomFrame& frame) {
    const std::string prefix = is_fractional_ ? "_atom_site_fract_" : "_atom_site_cartn_";
    const std::array axes{&column({prefix + 'x'}), &column({prefix + 'y'}),
                          &column({prefix + 'z'})};
    const CifValues& names = column({"_atom_site_label", "_atom_site_label_atom_id",
                                     "_atom_site_auth_atom_id", "_atom_site_type_symbol"});
    const CifValues& types = column({"_atom_site_type_symbol"});
    const CifValues& models = column({"_atom_site_pdbx_pdb_model_num"});
    const CifValues& altlocs = column({"_atom_site_label_alt_id"});
    const CifValues& chains = column({"_atom_site_label_asym_id"});
    const CifValues& residues = column({"_atom_site_auth_seq_id", "_atom_site_label_seq_id"});
    const Mat3 to_cartesian =
        is_fractional_ ? symmetry_.cell.value_or(Mat3()).transposed() : Mat3::identity();
    const CifValues& flags = column({"_atom_site_calc_flag"});
    AltlocFilter altloc_filter;
    std::vector<size_t> rows;
    for (const size_t first = row_; row_ < axes[0]->size() && at(models, row_) == at(models, first);
         ++row_) {
      if (lower_case(at(flags, row_)) == "dum" ||
          !altloc_filter.keeps(at(chains, row_) + ' ' + at(residues, row_), at(altlocs, row_))) {
        continue;
      }
      const auto along = [&](int axis) {
        return number(at(*axes[axis], row_), fmt::format("a coordinate of atom {}", row_));
      };
      frame.add(at(names, row_), to_cartesian * Vec3{along(0), along(1), along(2)});
      frame.elements.push_back(element_in(at(types.empty() ? names : types, row_), types.empty()));
      rows.push_back(row_);
    }
    if (frame.size() == 0) return false;
    altloc_filter.add_note(frame);
    if (is_fractional_) read_site_charges(types, rows, frame);
    if (structures_ > 1) {
      frame.notes.push_back(
          fmt::format("Only the first of the file's {} structures is read.", structures_));
    }
    if (symmetry_.cell && symmetry_.operations.empty()) {
      frame.notes.emplace_back("The file names no symmetry, so it is taken as P 1.");
    }
    fill_unit_cell(symmetry_, frame);
    return true;
  }

 private:
  const CifValues& column(std::initializer_list<std::string> tags) const {
    static const CifValues kNone;
    for (const std::string& tag : tags) {
      const auto found = columns_.find(tag);
      if (found != columns_.end() && (found->second.size() > 1 || !found->second[0].empty())) {
        return found->second;
      }
    }
    return kNone;
  }
  static std::string at(const CifValues& values, size_t row) {
    return row < values.size() ? values[row] : "";
  }

  // A standard uncertainty may follow in brackets.
  double number(const std::string& text, const std::string& what) const {
    const auto value = parse_number(std::string_view(text).substr(0, text.find('(')));
    if (!value) {
      throw InputError(path_, fmt::format("{} is '{}', which is not a finite number", what, text));
    }
    return *value;
  }

  void read_site_charges(const CifValues& types, const std::vector<size_t>& rows,
                         AtomFrame& frame) const {
    const CifValues& occupancies = column({"_atom_site_occupancy"});
    const CifValues& symbols = column({"_atom_type_symbol"});
    const CifValues& oxidation = column({"_atom_type_oxidation_number"});
    for (const size_t i : rows) {
      frame.occupancies.push_back(
          at(occupancies, i).empty() ? 1 : number(occupancies[i], "an occupancy"));
      const std::string charge =
          at(oxidation, std::ranges::find(symbols, at(types, i)) - symbols.begin());
      frame.charges.push_back(charge.empty() ? NAN : number(charge, "an oxidation number"));
    }
    // Many files fill the column with zeros.
    if (std::ranges::none_of(frame.charges, [](double q) { return std::abs(q) > 0; })) {
      frame.charges.clear();
    }
  }

  // Listed operations outrank the Hall symbol, which outranks the Hermann-Mauguin symbol.
  void read_group() {
    for (const std::string& text :
         column({"_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz"})) {
      const auto operation = Operation::parse(text);
      if (!operation) throw InputError(path_, "'" + text + "' is not a symmetry operation");
      symmetry_.operations.push_back(*operation);
    }
    if (!symmetry_.operations.empty()) return;
    const std::string hall =
        at(column({"_space_group_name_hall", "_symmetry_space_group_name_hall"}), 0);
    if (const auto group = hall.empty() ? std::nullopt : SpaceGroup::from_hall_symbol(hall)) {
      symmetry_.operations = group->operations();
      return;
    }
    std::string name = at(column({"_space_group_name_h-m_alt", "_symmetry_space_group_name_h-m",
                                  "_space_group_it_number", "_symmetry_int_tables_number"}),
                          0);
    const std::string origin = at(column({"_space_group_it_coordinate_system_code"}), 0);
    if ((origin == "1" || origin == "2") && name.find(':') == std::string::npos &&
        SpaceGroup::named(name + ":2")) {
      name.append(":").append(origin);
    }
    if (!(name + hall).empty() && !symmetry_.set_group(name)) {
      throw InputError(path_,
                       "the space group '" + (name.empty() ? hall : name) + "' is not known");
    }
  }

  void read_symmetry() {
    const CifValues& codes = column({"_struct_ncs_oper_code"});
    for (size_t row = 0; row < codes.size(); ++row) {
      const auto vector_of = [&](const std::string& tag) {
        const auto one = [&](int n) {
          return number(at(column({fmt::format("_struct_ncs_oper_{}[{}]", tag, n)}), row), tag);
        };
        return Vec3{one(1), one(2), one(3)};
      };
      if (codes[row] != "generate") continue;
      const Operation copy{
          {{vector_of("matrix[1]"), vector_of("matrix[2]"), vector_of("matrix[3]")}},
          vector_of("vector")};
      if (!copy.is_identity()) symmetry_.ncs_operators.push_back(copy);
    }
    if (column({"_cell_length_a"}).empty() && !is_fractional_) return;
    const auto length = [&](const std::string& axis) {
      return number(at(column({"_cell_length_" + axis}), 0), "_cell_length_" + axis);
    };
    const auto angle = [&](const std::string& name) {
      const std::string text = at(column({"_cell_angle_" + name}), 0);
      return text.empty() ? 90 : number(text, "_cell_angle_" + name);
    };
    const Cell cell{length("a"),    length("b"),   length("c"),
                    angle("alpha"), angle("beta"), angle("gamma")};
    if (!symmetry_.set_cell(cell) || (is_fractional_ && !symmetry_.cell)) {
      throw InputError(path_, "the cell " + cell.text() + " is singular");
    }
    if (symmetry_.cell) read_group();
  }

  std::filesystem::path path_;
  CifColumns columns_;
  bool is_fractional_ = false;
  CrystalSymmetry symmetry_;
  size_t row_ = 0, structures_ = 0;
};

}  // namespace

AtomSource cif_source(LineReader& lines) { return CifAtomReader(lines); }

}  // namespace harker
