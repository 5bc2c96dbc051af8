#include "harker/formats/models/cif_structure.h"

#ifdef HARKER_GEMMI_HEADERS_ONLY
#define GEMMI_WRITE_IMPLEMENTATION
#define USE_STD_SNPRINTF
#endif
#include <gemmi/mmcif.hpp>
#include <gemmi/to_cif.hpp>
#include <gemmi/to_mmcif.hpp>

#include "harker/formats/bytes/cif_columns.h"

namespace harker {
namespace {

// gemmi 0.5 writes the sequences without their parent category.
void add_polymer_types(const gemmi::Structure& structure, gemmi::cif::Block& block) {
  const std::map<gemmi::PolymerType, std::string> names{
      {gemmi::PolymerType::PeptideL, "'polypeptide(L)'"},
      {gemmi::PolymerType::Dna, "polydeoxyribonucleotide"},
      {gemmi::PolymerType::Rna, "polyribonucleotide"}};
  if (block.find_values("_entity_poly.entity_id").length() > 0) return;
  gemmi::cif::Loop& loop = block.init_mmcif_loop("_entity_poly.", {"entity_id", "type"});
  for (const gemmi::Entity& entity : structure.entities) {
    if (entity.entity_type != gemmi::EntityType::Polymer) continue;
    const auto name = names.find(entity.polymer_type);
    loop.add_row({entity.name, name != names.end() ? name->second : "other"});
  }
}

}  // namespace

gemmi::Structure structure_from_cif(const std::string& text) {
  gemmi::cif::Document document = parse_cif(text);
  // A ligand's restraints may come before the atoms.
  for (gemmi::cif::Block& block : document.blocks) {
    if (block.has_tag("_atom_site.Cartn_x")) return gemmi::make_structure_from_block(block);
  }
  return {};
}

void write_structure_as_cif(const gemmi::Structure& structure, std::ostream& out) {
  gemmi::MmcifOutputGroups groups(true);
  groups.group_pdb = true;
  gemmi::cif::Document document = gemmi::make_mmcif_document(structure, groups);
  add_polymer_types(structure, document.blocks.at(0));
  gemmi::cif::write_cif_to_stream(out, document, gemmi::cif::Style::Pdbx);
}

std::string cif_quoted(const std::string& text) { return gemmi::cif::quote(text); }

}  // namespace harker
