#include "harker/model/composition.h"

#include <algorithm>

namespace harker {

Composition Composition::of(const Model& model) {
  Composition result;
  const auto add = [](Class& own, const Atom& atom) {
    const auto count = static_cast<double>(++own.atoms);
    own.mean_b = own.atoms == 1 ? atom.b_iso : own.mean_b + (atom.b_iso - own.mean_b) / count;
  };
  for (size_t r = 0; r < model.residues.size(); ++r) {
    const auto atoms = model.atoms_of(r);
    const bool has_sugar = std::ranges::count(atoms, "C4'", &Atom::name) > 0;
    Class* own = has_sugar ? &result.nucleic_acid : &result.protein;
    if (model.residues[r].kind == Residue::Kind::ligand) own = &result.ligand;
    if (model.residues[r].kind == Residue::Kind::water) own = &result.water;
    for (const Atom& atom : atoms) {
      if (atom.is_hydrogen()) continue;
      add(*own, atom);
      add(result.all, atom);
    }
  }
  return result;
}

}  // namespace harker
