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
  gemmi::cif::write_cif_to_stream(out, gemmi::make_mmcif_document(structure, groups),
                                  gemmi::cif::Style::Pdbx);
}

std::string cif_quoted(const std::string& text) { return gemmi::cif::quote(text); }

}  // namespace harker
