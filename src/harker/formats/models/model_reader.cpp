#include <fmt/core.h>

#include <gemmi/pdb.hpp>
#include <gemmi/polyheur.hpp>
#include <gemmi/resinfo.hpp>
#include <map>

#include "harker/core/limits.h"
#include "harker/core/principal_axes.h"
#include "harker/crystal/unit_cell.h"
#include "harker/formats/bytes/cif_columns.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/library_faults.h"
#include "harker/formats/models/cif_structure.h"
#include "harker/formats/models/model_file.h"
#include "harker/formats/models/pdb_record.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// In angstroms and square angstroms. A larger number can only be a fault of the file.
constexpr double kMaxCoordinate = 1e5, kMaxBFactor = 1e4;

gemmi::Structure parse_structure(const fs::path& path, std::vector<std::string>& notes) {
  const std::string text = read_text(path);
  if (text.starts_with("MTZ ")) throw InputError(path, "this is an MTZ, where a model is expected");
  gemmi::Structure structure = looks_like_cif(text)
                                   ? structure_from_cif(text)
                                   : gemmi::read_pdb_string(regular_pdb_text(path, notes), "model");
  gemmi::setup_entities(structure);
  return structure;
}

Operation operation_of(const gemmi::Transform& t) {
  const auto row = [&](int i) { return Vec3{t.mat[i][0], t.mat[i][1], t.mat[i][2]}; };
  return {{{row(0), row(1), row(2)}}, {t.vec.x, t.vec.y, t.vec.z}};
}

// A misaligned atom name makes calcium of an alpha carbon, and helium or neon of HE and NE. So in a
// standard residue such an element gives way to the name's first letter.
int element_of(const gemmi::Atom& atom, bool is_standard) {
  const int given = std::min(atom.element.atomic_number(), kLastElement);
  if (given != 0 && !is_standard) return given;
  const size_t first = atom.name.find_first_not_of("0123456789");
  const int from_name =
      first == std::string::npos ? 0 : gemmi::Element(atom.name.substr(first, 1)).atomic_number();
  const bool is_suspect = given == 0 || is_metal(given) || given == 2 || given == 10;
  return is_suspect && from_name != 0 ? from_name : given;
}

Atom atom_of(const gemmi::Atom& atom, bool is_standard) {
  Atom own{{atom.pos.x, atom.pos.y, atom.pos.z},
           element_of(atom, is_standard),
           atom.occ,
           atom.b_iso,
           {},
           atom.name,
           atom.altloc,
           atom.charge};
  const auto& u = atom.aniso;
  const Mat3 tensor =
      Mat3{{{{u.u11, u.u12, u.u13}, {u.u12, u.u22, u.u23}, {u.u13, u.u23, u.u33}}}} *
      (8 * kPi * kPi);
  // B = 8 pi^2 U. A U that is not positive definite leaves the atom isotropic.
  if (u.trace() > 0 && principal_axes(tensor).values.x > 0) {
    own.b_iso = tensor.dot(Mat3::identity()) / 3;
    own.anisotropy = tensor - Mat3::identity() * own.b_iso;
  }
  return own;
}

void add_residue(const gemmi::Residue& residue, const std::string& chain, Model& model) {
  const gemmi::ResidueInfo info = gemmi::find_tabulated_residue(residue.name);
  const bool is_standard =
      info.found() && info.is_standard() && (info.is_amino_acid() || info.is_nucleic_acid());
  Residue own{chain, residue.name, residue.seqid.num.has_value() ? *residue.seqid.num : 0,
              residue.seqid.icode, Residue::Kind::ligand};
  if (residue.entity_type == gemmi::EntityType::Polymer ||
      (is_standard && residue.het_flag != 'H')) {
    own.kind = Residue::Kind::polymer;
  }
  if (residue.is_water()) own.kind = Residue::Kind::water;
  for (const gemmi::Atom& atom : residue.atoms) {
    model.atoms.emplace_back(atom_of(atom, is_standard)).residue =
        static_cast<uint32_t>(model.residues.size());
  }
  if (!residue.atoms.empty()) model.residues.push_back(std::move(own));
}

void add_links(const gemmi::Structure& structure, const std::string& unnamed_chain, Model& model) {
  const auto address_of = [&](const gemmi::AtomAddress& own) {
    const gemmi::SeqId& id = own.res_id.seqid;
    return AtomAddress{own.chain_name.empty() ? unnamed_chain : own.chain_name,
                       id.num.has_value() ? *id.num : 0, id.icode, own.atom_name, own.altloc};
  };
  for (const gemmi::Connection& connection : structure.connections) {
    if (connection.type == gemmi::Connection::Hydrog) continue;
    const Link::Kind kind = connection.type == gemmi::Connection::Disulf   ? Link::Kind::disulphide
                            : connection.type == gemmi::Connection::MetalC ? Link::Kind::metal
                                                                           : Link::Kind::covalent;
    model.links.push_back({kind,
                           {address_of(connection.partner1), address_of(connection.partner2)},
                           connection.asu != gemmi::Asu::Same});
  }
}

Model model_of(const gemmi::Structure& structure, size_t number = 0) {
  Model model;
  if (structure.models.empty()) return model;
  const auto& chains = structure.models[number].chains;
  // A chain with no name gets one that is free.
  std::string unused = "A";
  while (std::ranges::any_of(chains, [&](const gemmi::Chain& c) { return c.name == unused; })) {
    unused = unused.back() == 'Z' ? std::string(unused.size() + 1, 'A')
                                  : unused.substr(1) + static_cast<char>(unused.back() + 1);
  }
  for (const gemmi::Chain& chain : chains) {
    const std::string& name = chain.name.empty() ? unused : chain.name;
    for (const gemmi::Residue& residue : chain.residues) add_residue(residue, name, model);
    const auto polymer = chain.get_polymer();
    const gemmi::Entity* const entity = polymer ? structure.get_entity_of(polymer) : nullptr;
    if (entity != nullptr && !entity->full_sequence.empty()) {
      model.sequences[name] = entity->full_sequence;
    }
  }
  add_links(structure, unused, model);
  return model;
}

void check_atoms(const fs::path& path, ModelFile& file) {
  Model& model = file.model;
  size_t unknown = 0, negative = 0;
  for (Atom& atom : model.atoms) {
    const bool is_usable = atom.position.length() < kMaxCoordinate &&
                           std::abs(atom.b_iso) < kMaxBFactor && std::abs(atom.occupancy) < 100;
    if (!is_usable) {
      throw InputError(path,
                       fmt::format("the atom {} has no usable position, occupancy or B factor",
                                   model.label(atom)));
    }
    atom.occupancy = std::max(atom.occupancy, 0.0);
    negative += atom.b_iso < 0 ? 1 : 0;
    atom.b_iso = std::max(atom.b_iso, 0.0);
    unknown += atom.element == 0 ? 1 : 0;
  }
  if (unknown > 0) {
    file.notes.push_back(
        fmt::format("{} atoms have no known element, and scatter as oxygen.", unknown));
  }
  if (negative > 0) {
    file.notes.push_back(
        fmt::format("{} atoms have a negative B factor, which was set to 0.", negative));
  }
  if (std::ranges::all_of(model.atoms, [](const Atom& atom) { return atom.occupancy == 0; })) {
    for (Atom& atom : model.atoms) atom.occupancy = 1;
    file.notes.emplace_back("All occupancies are 0, and were set to 1.");
  }
}

// Leaves out an atom that is listed again in its place, and one at 9999, which is how X-PLOR and
// CNS write a position that is not known.
void drop_false_atoms(ModelFile& file) {
  const std::vector<Atom>& atoms = file.model.atoms;
  std::map<std::tuple<double, double, double, int>, double> occupancy_at;
  std::vector<bool> is_kept;
  size_t unplaced = 0, repeated = 0;
  for (const Atom& atom : atoms) {
    const auto& [x, y, z] = atom.position;
    const bool is_unplaced =
        std::floor(x) == 9999 && std::floor(y) == 9999 && std::floor(z) == 9999;
    double& earlier = occupancy_at[{x, y, z, atom.element}];
    const bool is_repeated = !is_unplaced && earlier >= 1 && atom.occupancy > 0;
    earlier += atom.occupancy;
    unplaced += is_unplaced ? 1 : 0;
    repeated += is_repeated ? 1 : 0;
    is_kept.push_back(!is_unplaced && !is_repeated);
  }
  for (const auto& [count, why] : {std::pair{unplaced, "have the position 9999 of an unknown one"},
                                   {repeated, "lie on a fully occupied atom of their element"}}) {
    if (count > 0) file.notes.push_back(fmt::format("{} atoms {}, and are left out.", count, why));
  }
  if (unplaced + repeated > 0) file.model = file.model.only([&](size_t i) { return is_kept[i]; });
}

void expand_ncs(const fs::path& path, const gemmi::Structure& structure, ModelFile& file) {
  constexpr double kBondLength = 1.5, kMinNcsShift = 3;
  const Model listed = file.model;
  if (listed.atoms.size() * (structure.ncs.size() + 1) > kMaxModelAtoms) {
    throw InputError(path, "with its copies it has more than 20 million atoms");
  }
  for (const gemmi::NcsOp& op : structure.ncs) {
    const Operation copy = operation_of(op.tr);
    if (op.given || copy.is_identity()) continue;
    // Some files list a copy's atoms and forget to say so. A copy is left out if its middle atom
    // would be within a bond's length of a listed atom, or if its centre would hardly move.
    const Vec3 probe = copy * listed.atoms[listed.atoms.size() / 2].position;
    const auto is_there = [&](const Atom& atom) {
      return (atom.position - probe).length() < kBondLength;
    };
    const Vec3 centre = listed.centre();
    if (std::ranges::any_of(listed.atoms, is_there) ||
        (copy * centre - centre).length() < kMinNcsShift) {
      continue;
    }
    file.model.append(listed.moved(copy));
  }
  if (const size_t copies = file.model.atoms.size() / listed.atoms.size(); copies > 1) {
    file.notes.push_back(fmt::format("Its MTRIX records make {} copies of the atoms.", copies));
  }
}

void read_cell_and_frame(const gemmi::Structure& structure, ModelFile& file) {
  const gemmi::UnitCell& c = structure.cell;
  const Cell cell{c.a, c.b, c.c, c.alpha, c.beta, c.gamma};
  if (!is_possible_cell(cell) || std::min({c.a, c.b, c.c}) <= 1) return;
  Model& model = file.model;
  model.cell = cell;
  model.group = SpaceGroup::named(structure.spacegroup_hm, cell);
  // A space group that the cell does not obey, to more than rounding, is dropped.
  constexpr double kMaxCellAsymmetry = 0.02;
  if (model.group &&
      model.group->laue_group().symmetrized(cell).distance_to(cell) > kMaxCellAsymmetry) {
    model.group.reset();
  }
  // SCALEn has few digits, so it counts only where it rotates the cell or moves its origin.
  const Operation change = Operation{UnitCell(cell).axes(), {}} * operation_of(c.frac);
  if (change.is_identity() || !is_nearly_orthogonal(change.rotation) ||
      change.rotation.determinant() < 0) {
    return;
  }
  model = model.moved({nearest_rotation(change.rotation), change.translation});
  file.notes.emplace_back(
      "Its SCALE records turn or move the cell, so the atoms were brought into the standard "
      "frame.");
}

}  // namespace

ModelFile read_model(const fs::path& path) {
  std::vector<std::string> notes;
  const gemmi::Structure structure = naming_file_in_faults(
      path, "this model cannot be read", [&] { return parse_structure(path, notes); });
  ModelFile file{model_of(structure), {}, std::move(notes)};
  check_atoms(path, file);
  drop_false_atoms(file);
  if (file.model.atoms.empty()) {
    throw InputError(path, "it has no atoms: a model is a PDB or mmCIF file");
  }
  constexpr size_t kMaxModels = 20;
  for (size_t n = 1; n < std::min(structure.models.size(), kMaxModels); ++n) {
    ModelFile other{model_of(structure, n)};
    check_atoms(path, other);
    if (!other.model.atoms.empty()) file.others.push_back(std::move(other.model));
  }
  if (structure.models.size() > 1) {
    file.notes.push_back(fmt::format(
        "Only the first of its {} models is kept, though a search uses them as an ensemble.",
        structure.models.size()));
  }
  expand_ncs(path, structure, file);
  read_cell_and_frame(structure, file);
  return file;
}

}  // namespace harker
