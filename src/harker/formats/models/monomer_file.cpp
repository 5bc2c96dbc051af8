#include "harker/formats/models/monomer_file.h"

#include <fmt/core.h>

#include <set>

#include "harker/crystal/elements.h"
#include "harker/formats/bytes/cif_columns.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/library_faults.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

// The largest entries of the Chemical Component Dictionary have under 500 atoms.
constexpr size_t kMaxMonomerAtoms = 2000;
// Dictionaries give some sigmas as 0 or far too small. In angstroms and degrees.
constexpr double kLeastBondSigma = 0.01, kLeastAngleSigma = 1.5, kLeastTorsionSigma = 5;

class MonomerReader {
 public:
  MonomerReader(const std::filesystem::path& path, const CifColumns& columns, std::string name)
      : path_(path), columns_(columns), monomer_{std::move(name)} {}

  Monomer read() {
    read_atoms();
    read_bonds();
    for_each_row("angle", "atom_id_1", [&] {
      if (const auto a = atoms<3>({"atom_id_1", "atom_id_2", "atom_id_3"})) {
        monomer_.angles.push_back(
            {*a, number("value_angle", 0, 180), sigma("value_angle_esd", kLeastAngleSigma)});
      }
    });
    read_torsions();
    for_each_row("chir", "atom_id_centre", [&] {
      const std::string sign = lower_case(text("volume_sign"));
      const auto a = atoms<4>({"atom_id_centre", "atom_id_1", "atom_id_2", "atom_id_3"}, true);
      if (a && (sign.starts_with("posit") || sign.starts_with("negat")) &&
          !monomer_.is_prochiral(a->front())) {
        monomer_.chiralities.push_back({*a, sign.front() == 'p' ? 1 : -1});
      }
    });
    std::map<std::string, Monomer::Plane> planes;
    for_each_row("plane_atom", "atom_id", [&] {
      const auto a = atoms<1>({"atom_id"});
      if (!a) return;
      planes[text("plane_id")].atoms.push_back(a->front());
      planes[text("plane_id")].sigma = sigma("dist_esd", 0.02);
    });
    for (auto& entry : planes) monomer_.planes.push_back(std::move(entry.second));
    return std::move(monomer_);
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(
        path_, fmt::format("{}, row {} of {}: {}", monomer_.name, row_ + 1, category_, cause));
  }

  template <class Visit>
  void for_each_row(const std::string& category, const char* key, const Visit& visit) {
    category_ = "_chem_comp_" + category;
    const auto column = columns_.find(category_ + "." + key);
    for (row_ = 0; column != columns_.end() && row_ < column->second.size(); ++row_) {
      const std::string owner = text("comp_id");
      if (owner.empty() || owner == monomer_.name) visit();
    }
  }

  std::string text(const char* item) const {
    const auto column = columns_.find(category_ + "." + item);
    return column == columns_.end() || row_ >= column->second.size() ? "" : column->second[row_];
  }

  double number(const char* item, double low, double high) const {
    const std::optional<double> value = parse_number(text(item));
    if (!value || *value < low || *value > high) {
      fail(text(item).empty()
               ? fmt::format("it has no {}. Make the restraints with AceDRG, eLBOW or Grade", item)
               : fmt::format("{} must be a number from {} to {}, not '{}'", item, low, high,
                             text(item)));
    }
    return *value;
  }

  double sigma(const char* item, double least) const {
    return std::max(parse_number(text(item)).value_or(2 * least), least);
  }

  // Empty for a restraint on a hydrogen, or with `may_lack`, on an atom that is given as ".".
  template <size_t N>
  std::optional<std::array<int, N>> atoms(const std::array<const char*, N>& items,
                                          bool may_lack = false) const {
    std::array<int, N> indices{};
    for (size_t i = 0; i < N; ++i) {
      const std::string name = text(items[i]);
      if (hydrogens_.contains(name) || (may_lack && name.empty())) return std::nullopt;
      indices[i] = monomer_.find(name);
      if (indices[i] < 0) fail(fmt::format("'{}' is not among its atoms", name));
      if (std::count(indices.begin(), indices.begin() + i, indices[i]) > 0) {
        fail(fmt::format("it names '{}' twice", name));
      }
    }
    return indices;
  }

  void read_atoms() {
    constexpr double kMaxIdealCoordinate = 1e4;
    monomer_.has_positions = true;
    for_each_row("atom", "atom_id", [&] {
      const std::string name = text("atom_id");
      const int element = element_of_symbol(text("type_symbol"));
      if (element == 0) fail(fmt::format("'{}' is no element", text("type_symbol")));
      if (monomer_.find(name) >= 0) fail(fmt::format("'{}' is listed twice", name));
      if (row_ >= kMaxMonomerAtoms) fail(fmt::format("it has over {} atoms", kMaxMonomerAtoms));
      if (element == kHydrogen) {
        hydrogens_.insert(name);
        return;
      }
      const auto coordinate = [&](const char* item) {
        const std::optional<double> value = parse_number(text(item));
        monomer_.has_positions =
            monomer_.has_positions && value && std::abs(*value) < kMaxIdealCoordinate;
        return value.value_or(0);
      };
      monomer_.atoms.push_back(
          {name, element, 0, {coordinate("x"), coordinate("y"), coordinate("z")}});
    });
  }

  void read_bonds() {
    for_each_row("bond", "atom_id_1", [&] {
      const std::string first = text("atom_id_1"), second = text("atom_id_2");
      if (const auto a = atoms<2>({"atom_id_1", "atom_id_2"})) {
        const std::string type = lower_case(text("type"));
        monomer_.bonds.push_back({*a, number("value_dist", 0.5, 4),
                                  sigma("value_dist_esd", kLeastBondSigma),
                                  type.empty() || type.starts_with("sing")});
      } else if (const int parent = monomer_.find(hydrogens_.contains(first) ? second : first);
                 parent >= 0) {
        ++monomer_.atoms[parent].hydrogens;
      }
    });
  }

  // A bond between two such atoms is flat, as in a polyene. Rings twist away from their neighbours.
  bool is_in_open_pi_system(int atom) const {
    const std::vector<int> around = monomer_.neighbors(atom);
    return monomer_.atoms[atom].element == kCarbon &&
           std::ssize(around) + monomer_.atoms[atom].hydrogens == 3 &&
           std::ranges::none_of(around,
                                [&](int other) { return monomer_.is_in_ring(atom, other); });
  }

  // Most listed torsions only record the conformer that the dictionary was made from. Those that
  // hold in every molecule are kept: the flat ones about a bond that has two planar states, and the
  // staggered ones between two tetrahedral carbons outside a ring.
  void read_torsions() {
    constexpr double kTolerance = 20, kStaggeredSigma = 20, kConjugatedSigma = 10;
    for_each_row("tor", "atom_id_1", [&] {
      const auto a = atoms<4>({"atom_id_1", "atom_id_2", "atom_id_3", "atom_id_4"});
      if (!a) return;
      const double value = number("value_angle", -360, 360);
      const double period = parse_number(text("period")).value_or(0);
      const auto is_tetrahedral = [&](int atom) {
        return monomer_.atoms[atom].element == kCarbon &&
               std::ssize(monomer_.neighbors(atom)) + monomer_.atoms[atom].hydrogens == 4;
      };
      const Monomer::Bond* const axis = monomer_.bond((*a)[1], (*a)[2]);
      const bool is_flat =
          axis != nullptr && (!axis->is_single || monomer_.is_amide((*a)[1], (*a)[2]));
      if (is_flat && std::abs(std::remainder(value, 180)) < kTolerance) {
        monomer_.torsions.push_back(
            {*a, 180 * std::rint(value / 180), sigma("value_angle_esd", kLeastTorsionSigma), 2});
      } else if (axis != nullptr && is_in_open_pi_system((*a)[1]) &&
                 is_in_open_pi_system((*a)[2])) {
        monomer_.torsions.push_back({*a, 180, kConjugatedSigma, 2});
      } else if (period == 3 && is_tetrahedral((*a)[1]) && is_tetrahedral((*a)[2]) &&
                 !monomer_.is_in_ring((*a)[1], (*a)[2])) {
        monomer_.torsions.push_back({*a, 60, kStaggeredSigma, 3});
      }
    });
  }

  const std::filesystem::path& path_;
  const CifColumns& columns_;
  Monomer monomer_;
  std::set<std::string> hydrogens_;
  std::string category_;
  size_t row_ = 0;
};

}  // namespace

MonomerFile read_monomers(const std::filesystem::path& path) {
  const std::string text = read_typed_text(path);
  const auto blocks = naming_file_in_faults(path, "this dictionary cannot be read",
                                            [&] { return read_cif_blocks(text); });
  MonomerFile file;
  size_t links = 0;
  for (const auto& [block, columns] : blocks) {
    links += columns.contains("_chem_link_bond.value_dist") ? 1 : 0;
    if (!columns.contains("_chem_comp_atom.atom_id")) continue;
    const auto owners = columns.find("_chem_comp_atom.comp_id");
    std::set<std::string> names{block.starts_with("comp_") ? block.substr(5) : block};
    if (owners != columns.end()) names = {owners->second.begin(), owners->second.end()};
    for (const std::string& name : names) {
      const Monomer& monomer =
          file.monomers.emplace_back(MonomerReader(path, columns, name).read());
      if (monomer.atoms.size() > 1 && monomer.bonds.empty()) {
        throw InputError(path, name + " has no bonds: this is no restraint dictionary");
      }
    }
  }
  if (links > 0) {
    file.notes.push_back(
        fmt::format("Its {} link descriptions are not applied: links take general values.", links));
  }
  if (file.monomers.empty() && links == 0) {
    throw InputError(path, "it describes no monomer: a restraint dictionary has _chem_comp_atom");
  }
  return file;
}

std::optional<std::filesystem::path> installed_monomer(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0; };
  // These names stand for a different molecule in every file.
  const bool is_placeholder = name == "LIG" || name == "UNL" || name == "DRG" || name == "INH";
  if (name.empty() || !std::ranges::all_of(name, is_plain) || is_placeholder) return std::nullopt;
  const char* const given = std::getenv("CLIBD_MON");  // NOLINT(concurrency-mt-unsafe)
  for (const char* folder : {given, "/usr/share/refmac/monomers"}) {
    if (folder == nullptr) continue;
    // The library doubles the names that Windows reserves, as in CON_CON.cif.
    for (const std::string& file : {name + ".cif", fmt::format("{0}_{0}.cif", name)}) {
      auto path = std::filesystem::path(folder) / lower_case(name.substr(0, 1)) / file;
      if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) return path;
    }
  }
  return std::nullopt;
}

}  // namespace harker
