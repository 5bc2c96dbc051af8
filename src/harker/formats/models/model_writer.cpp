#ifdef HARKER_GEMMI_HEADERS_ONLY
#define GEMMI_WRITE_IMPLEMENTATION
#define USE_STD_SNPRINTF
#endif
#include <gemmi/align.hpp>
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

// The PDB's labels for the instances of entities: A to Z, AA, BA and so on.
std::string asym_id(size_t n) {
  return static_cast<char>('A' + n % 26) + (n < 26 ? "" : asym_id(n / 26 - 1));
}

void set_sequence(gemmi::ResidueSpan& polymer, const std::vector<std::string>& given,
                  gemmi::Entity& entity) {
  entity.full_sequence = given;
  if (!given.empty()) gemmi::assign_label_seq_to_polymer(polymer, &entity, false);
  const auto is_aligned = [](const gemmi::Residue& r) { return r.label_seq.has_value(); };
  if (std::ranges::all_of(polymer, is_aligned)) return;
  entity.full_sequence.clear();
  for (size_t n = 0; n < polymer.size(); ++n) {
    if (n > 0 && polymer[n].seqid == polymer[n - 1].seqid &&
        polymer[n].name != polymer[n - 1].name) {
      entity.full_sequence.back() += "," + polymer[n].name;
    } else {
      entity.full_sequence.push_back(polymer[n].name);
    }
    polymer[n].label_seq = static_cast<int>(entity.full_sequence.size());
  }
}

void add_entities(const Model& model, gemmi::Structure& structure) {
  gemmi::assign_subchains(structure, true);
  std::map<std::string, std::string> labels;
  for (gemmi::Chain& chain : structure.models.front().chains) {
    for (gemmi::Residue& residue : chain.residues) {
      residue.subchain = labels.try_emplace(residue.subchain, asym_id(labels.size())).first->second;
    }
  }
  gemmi::ensure_entities(structure);
  for (gemmi::Chain& chain : structure.models.front().chains) {
    gemmi::ResidueSpan polymer = chain.get_polymer();
    gemmi::Entity* const entity = polymer ? structure.get_entity_of(polymer) : nullptr;
    if (entity == nullptr) continue;
    const auto given = model.sequences.find(chain.name);
    set_sequence(polymer,
                 given != model.sequences.end() ? given->second : std::vector<std::string>(),
                 *entity);
  }
  gemmi::deduplicate_entities(structure);
  for (size_t n = 0; gemmi::Entity& entity : structure.entities) entity.name = std::to_string(++n);
}

void add_connections(const Model& model, size_t name_length, gemmi::Structure& structure) {
  constexpr std::array kTypes{gemmi::Connection::Covale, gemmi::Connection::Disulf,
                              gemmi::Connection::MetalC};
  constexpr std::array kPrefixes{"covale", "disulf", "metalc"};
  std::array<int, kTypes.size()> counts{};
  const UnitCell crystal(model.cell.value_or(Cell()), model.group.value_or(SpaceGroup()));
  for (const Link& link : model.links) {
    const auto first = model.find(link.atoms[0]), second = model.find(link.atoms[1]);
    if (!first || !second) continue;
    const Vec3 &a = model.atoms[*first].position, &b = model.atoms[*second].position;
    const auto mate = model.cell ? link.operation(a, b, crystal) : std::nullopt;
    if ((a - (mate ? *mate * b : b)).length() > kMaxLinkLength) continue;
    const auto address = [&](uint32_t index) {
      const Atom& atom = model.atoms[index];
      const Residue& r = model.residue_of(atom);
      return gemmi::AtomAddress(
          r.chain, {r.number, r.insertion}, r.name.substr(0, name_length), atom.name,
          link.atoms[index == *first ? 0 : 1].altloc == 0 ? '\0' : atom.altloc);
    };
    const auto kind = static_cast<size_t>(link.kind);
    gemmi::Connection& connection = structure.connections.emplace_back();
    connection.name = kPrefixes[kind] + std::to_string(++counts[kind]);
    connection.type = kTypes[kind];
    connection.asu = mate ? gemmi::Asu::Different : gemmi::Asu::Same;
    connection.partner1 = address(*first);
    connection.partner2 = address(*second);
  }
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
    }
    residues.back().atoms.push_back(gemmi_atom(atom));
  }
  structure.setup_cell_images();
  add_entities(model, structure);
  add_connections(model, name_length, structure);
  return structure;
}

}  // namespace

void write_pdb(const std::filesystem::path& path, const Model& model,
               const std::vector<std::string>& remarks) {
  gemmi::Structure structure = gemmi_structure(model, 3);
  structure.raw_remarks = remarks;
  // SEQRES would claim that the residues of a model with no sequence are all that there are.
  for (gemmi::Entity& entity : structure.entities) {
    if (model.sequences.empty()) entity.full_sequence.clear();
    for (std::string& name : entity.full_sequence) name = name.substr(0, 3);
  }
  if (std::ranges::any_of(model.residues, [](const Residue& r) { return r.chain.size() > 2; })) {
    gemmi::shorten_chain_names(structure);
  }
  write_whole(path, [&](std::ostream& out) { gemmi::write_pdb(structure, out); });
}

void write_mmcif(const std::filesystem::path& path, const Model& model, const std::string& more) {
  const gemmi::Structure structure = gemmi_structure(model, std::string::npos);
  write_whole(path, [&](std::ostream& out) {
    write_structure_as_cif(structure, out);
    out << more;
  });
}

}  // namespace harker
