#include "harker/model/contacts.h"

#include <algorithm>
#include <map>

#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

// In angstroms: the reach of a van der Waals contact; a distance below the shortest hydrogen bonds;
// and one below the shortest disulphide and metal bonds, which may join symmetry mates.
constexpr double kContact = 4, kClash = 2.2, kBondedClash = 1.6;
// An atom this near to its own mate, in angstroms, is on a special position.
constexpr double kSpecialPosition = 1;

bool is_clash(const Atom& a, const Atom& b, const ClosePair& pair) {
  const bool is_on_axis = pair.first == pair.second && pair.distance < kSpecialPosition;
  const bool is_bond = is_metal(a.element) || is_metal(b.element) ||
                       (a.element == kSulphur && b.element == kSulphur);
  // Atoms whose occupancies add up to 1 or less may be alternatives.
  return pair.distance < (is_bond ? kBondedClash : kClash) && !is_on_axis &&
         a.occupancy + b.occupancy > 1.01;
}

bool is_linked(const Model& model, const Atom& a, const Atom& b) {
  const auto is_at = [&](const AtomAddress& end, const Atom& atom) {
    const Residue& r = model.residue_of(atom);
    return end.atom == atom.name && end.number == r.number && end.chain == r.chain;
  };
  return std::ranges::any_of(model.links, [&](const Link& link) {
    return (is_at(link.atoms[0], a) && is_at(link.atoms[1], b)) ||
           (is_at(link.atoms[0], b) && is_at(link.atoms[1], a));
  });
}

}  // namespace

Packing packing_of(const Model& whole, const UnitCell& crystal) {
  const Model model = whole.only(
      [&](size_t a) { return !whole.atoms[a].is_hydrogen() && whole.atoms[a].occupancy > 0; });
  Packing packing;
  std::map<std::string, CrystalContact> contacts;
  for (const MatePair& pair : mate_pairs(model.positions(), crystal, kContact)) {
    const Atom &a = model.atoms[pair.first], &b = model.atoms[pair.second];
    const std::string operation = crystal.text(pair.operation);
    if (pair.first <= pair.second && is_clash(a, b, pair) && !is_linked(model, a, b)) {
      packing.clashes.push_back({model.label(a), model.label(b), operation, pair.distance});
    }
    if (model.residue_of(a).kind == Residue::Kind::water ||
        model.residue_of(b).kind == Residue::Kind::water) {
      continue;
    }
    CrystalContact& contact = contacts[operation];
    contact.operation = operation;
    ++contact.pairs;
    contact.closest = std::min(contact.closest, pair.distance);
    std::string label = model.residue_of(a).label();
    if (contact.residues.empty() || contact.residues.back() != label) {
      contact.residues.push_back(std::move(label));
    }
  }
  for (const ClosePair& pair : close_pairs(model.positions(), kClash)) {
    const Atom &a = model.atoms[pair.first], &b = model.atoms[pair.second];
    if (model.residue_of(a).chain != model.residue_of(b).chain && a.coexists_with(b) &&
        is_clash(a, b, pair) && !is_linked(model, a, b)) {
      packing.clashes.push_back({model.label(a), model.label(b), "x,y,z", pair.distance});
    }
  }
  for (auto& entry : contacts) packing.contacts.push_back(std::move(entry.second));
  std::ranges::stable_sort(packing.contacts, std::greater(), &CrystalContact::pairs);
  std::ranges::stable_sort(packing.clashes, {}, &Clash::distance);
  return packing;
}

}  // namespace harker
