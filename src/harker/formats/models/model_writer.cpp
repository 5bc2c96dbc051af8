#ifdef HARKER_GEMMI_HEADERS_ONLY
#define GEMMI_WRITE_IMPLEMENTATION
#define USE_STD_SNPRINTF
#endif
#include <gemmi/assembly.hpp>
#include <gemmi/polyheur.hpp>
#include <gemmi/resinfo.hpp>
#include <gemmi/to_pdb.hpp>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/models/cif_structure.h"
#include "harker/formats/models/model_file.h"

namespace harker {
namespace {

// gemmi::Model takes a name up to gemmi 0.6, and a number from 0.7.
template <class GemmiModel>
GemmiModel model_number_one() {
  if constexpr (std::is_constructible_v<GemmiModel, int>) {
    return GemmiModel(1);
  } else {
    return GemmiModel("1");
  }
}

gemmi::Atom gemmi_atom(const Atom& own) {
  // Rounding to PDB's digits makes the PDB and mmCIF files agree. Adding 0.0 avoids "-0".
  const auto to_digits = [](double value, double scale) {
    return std::rint(value * scale) / scale + 0.0;
  };
  gemmi::Atom atom;
  atom.name = own.name;
  atom.altloc = own.altloc;
  atom.charge = static_cast<signed char>(own.charge);
  atom.element = gemmi::Element(own.element);
  atom.pos = {to_digits(own.position.x, 1e3), to_digits(own.position.y, 1e3),
              to_digits(own.position.z, 1e3)};
  atom.occ = static_cast<float>(own.occupancy);
  atom.b_iso = static_cast<float>(to_digits(own.b_iso, 100));
  if (!own.anisotropy) return atom;
  const Mat3 tensor = (*own.anisotropy + Mat3::identity() * own.b_iso) * (1 / (8 * kPi * kPi));
  const auto u = [&](int i, int j) {
    return static_cast<float>(to_digits(tensor.rows[i][j], 1e4));
  };
  atom.aniso = {u(0, 0), u(1, 1), u(2, 2), u(0, 1), u(0, 2), u(1, 2)};
  return atom;
}

gemmi::Residue gemmi_residue(const Residue& own, size_t name_length) {
  constexpr std::array kTypes{gemmi::EntityType::Polymer, gemmi::EntityType::NonPolymer,
                              gemmi::EntityType::Water};
  gemmi::Residue residue;
  residue.name = own.name.substr(0, name_length);
  residue.seqid = {own.number, own.insertion};
  residue.entity_type = kTypes[static_cast<size_t>(own.kind)];
  const bool is_standard =
      own.kind == Residue::Kind::polymer && gemmi::find_tabulated_residue(own.name).is_standard();
  residue.het_flag = is_standard ? 'A' : 'H';
  return residue;
}

gemmi::Structure gemmi_structure(const Model& model, size_t name_length) {
  gemmi::Structure structure;
  structure.name = "model";
  if (model.cell) structure.cell = gemmi::UnitCell(model.cell->parameters());
  if (model.group) {
    const gemmi::SpaceGroup* group = gemmi::find_spacegroup_by_name(model.group->name());
    structure.spacegroup_hm = group->hm;
    // The Protein Data Bank's letter for rhombohedral groups on hexagonal axes.
    if (group->ext == 'H') structure.spacegroup_hm[0] = 'H';
  }
  auto& chains = structure.models.emplace_back(model_number_one<gemmi::Model>()).chains;
  size_t last = SIZE_MAX;
  for (const Atom& atom : model.atoms) {
    const Residue& own = model.residue_of(atom);
    if (chains.empty() || chains.back().name != own.chain) chains.emplace_back(own.chain);
    auto& residues = chains.back().residues;
    if (std::exchange(last, atom.residue) != atom.residue) {
      residues.push_back(gemmi_residue(own, name_length));
      if (own.kind == Residue::Kind::polymer) {
        residues.back().label_seq = static_cast<int>(residues.size());
      }
    }
    residues.back().atoms.push_back(gemmi_atom(atom));
  }
  return structure;
}

}  // namespace

void write_pdb(const std::filesystem::path& path, const Model& model) {
  gemmi::Structure structure = gemmi_structure(model, 3);
  if (std::ranges::any_of(model.residues, [](const Residue& r) { return r.chain.size() > 2; })) {
    gemmi::shorten_chain_names(structure);
  }
  write_whole(path, [&](std::ostream& out) { gemmi::write_pdb(structure, out); });
}

void write_mmcif(const std::filesystem::path& path, const Model& model) {
  gemmi::Structure structure = gemmi_structure(model, std::string::npos);
  gemmi::setup_entities(structure);
  write_whole(path, [&](std::ostream& out) { write_structure_as_cif(structure, out); });
}

}  // namespace harker
