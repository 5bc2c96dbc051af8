#include "harker/model/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "harker/core/parallel.h"

namespace harker {
namespace {

// The nth chain name: A to Z, a to z, 0 to 9, and then pairs of them.
std::string chain_name(size_t n) {
  constexpr std::string_view kCharacters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  return (n < kCharacters.size() ? "" : chain_name(n / kCharacters.size() - 1)) +
         kCharacters[n % kCharacters.size()];
}

}  // namespace

void Atom::move(const Operation& motion) {
  position = motion * position;
  if (anisotropy) anisotropy = motion.rotation * *anisotropy * motion.rotation.transposed();
}

std::string Residue::label() const {
  return fmt::format("{}/{} {}{}", chain, name, number,
                     std::string(insertion == ' ' ? 0 : 1, insertion));
}

std::optional<Operation> Link::operation(const Vec3& first, const Vec3& second,
                                         const UnitCell& crystal) const {
  const bool is_own = atoms[0] != atoms[1] && (first - second).length() < kMaxLinkLength;
  if (!may_join_mates || is_own) return std::nullopt;
  std::optional<Operation> best;
  double nearest = HUGE_VAL;
  for (const Operation& op : crystal.operations()) {
    const Vec3 cells = rounded(crystal.primitive_axes().inverse() * (first - op * second));
    const Operation mate{op.rotation, op.translation + crystal.primitive_axes() * cells};
    const double distance = (mate * second - first).length();
    if (mate.is_identity() || distance >= nearest) continue;
    nearest = distance;
    best = mate;
  }
  return best;
}

std::span<const Atom> Model::atoms_of(size_t residue) const {
  return std::ranges::equal_range(atoms, residue, {}, &Atom::residue);
}

AtomAddress Model::address_of(const Atom& atom) const {
  const Residue& r = residue_of(atom);
  return {r.chain, r.number, r.insertion, atom.name, atom.altloc};
}

std::optional<uint32_t> Model::find(const AtomAddress& address) const {
  for (size_t r = 0; r < residues.size(); ++r) {
    if (residues[r].number != address.number || residues[r].insertion != address.insertion ||
        residues[r].chain != address.chain) {
      continue;
    }
    for (const Atom& atom : atoms_of(r)) {
      const bool is_in_conformation =
          address.altloc == 0 || atom.altloc == 0 || atom.altloc == address.altloc;
      if (atom.name == address.atom && is_in_conformation) return index_of(atom);
    }
  }
  return std::nullopt;
}

std::vector<Vec3> Model::positions() const {
  std::vector<Vec3> all(atoms.size());
  std::ranges::transform(atoms, all.begin(), &Atom::position);
  return all;
}

Vec3 Model::centre() const {
  Vec3 sum;
  for (const Atom& atom : atoms) sum += atom.position;
  return sum / static_cast<double>(atoms.size());
}

Model Model::moved(const Operation& motion) const {
  Model copy = *this;
  for (Atom& atom : copy.atoms) atom.move(motion);
  return copy;
}

void Model::append(const Model& other) {
  std::set<std::string> taken;
  for (const Residue& residue : residues) taken.insert(residue.chain);
  std::map<std::string, std::string> names;
  const auto first = static_cast<uint32_t>(residues.size());
  for (Residue residue : other.residues) {
    const auto [entry, is_new] = names.try_emplace(residue.chain, residue.chain);
    for (size_t n = 0; is_new && !taken.insert(entry->second).second; ++n) {
      entry->second = chain_name(n);
    }
    residue.chain = entry->second;
    residues.push_back(std::move(residue));
  }
  for (const Atom& atom : other.atoms) atoms.emplace_back(atom).residue += first;
  for (const auto& [chain, sequence] : other.sequences) {
    if (names.contains(chain)) sequences[names[chain]] = sequence;
  }
  for (Link link : other.links) {
    if (!other.find(link.atoms[0]) || !other.find(link.atoms[1])) continue;
    for (AtomAddress& end : link.atoms) end.chain = names[end.chain];
    links.push_back(std::move(link));
  }
}

void Model::add_residue(const std::string& chain, const std::string& name, Residue::Kind kind,
                        std::span<const Atom> own) {
  int last = 0;
  for (const Residue& residue : residues) {
    if (residue.chain == chain) last = std::max(last, residue.number);
  }
  for (const Atom& atom : own) {
    atoms.emplace_back(atom).residue = static_cast<uint32_t>(residues.size());
  }
  residues.push_back({chain, name, last + 1, ' ', kind});
}

std::vector<int> chain_bodies(const Model& model, size_t min_residues) {
  std::map<std::string, size_t> lengths;
  for (const Residue& r : model.residues) {
    lengths[r.chain] += r.kind == Residue::Kind::polymer ? 1 : 0;
  }
  std::map<std::string, int> numbers;
  std::vector<int> bodies(model.residues.size(), -1);
  for (size_t i = 0; i < bodies.size(); ++i) {
    const Residue& r = model.residues[i];
    if (r.kind != Residue::Kind::polymer || lengths[r.chain] < min_residues) continue;
    bodies[i] = numbers.try_emplace(r.chain, static_cast<int>(numbers.size())).first->second;
  }
  std::vector<int> of_atoms(model.atoms.size());
  if (numbers.size() < 2) return of_atoms;

  // One atom stands for each residue, and the first for a whole short chain.
  std::vector<Vec3> places(bodies.size());
  for (const Atom& atom : model.atoms) places[atom.residue] = atom.position;
  std::vector<int> joined = bodies;
  parallel_for(bodies.size(), [&](size_t i) {
    double nearest = HUGE_VAL;
    for (size_t j = 0; bodies[i] < 0 && j < bodies.size(); ++j) {
      const double distance = (places[j] - places[i]).length_squared();
      if (bodies[j] < 0 || distance >= nearest) continue;
      nearest = distance;
      joined[i] = bodies[j];
    }
  });
  for (size_t i = 0; i < bodies.size(); ++i) {
    const Residue& r = model.residues[i];
    if (r.kind == Residue::Kind::polymer) {
      joined[i] = numbers.try_emplace(r.chain, joined[i]).first->second;
    }
  }
  for (size_t i = 0; i < of_atoms.size(); ++i) of_atoms[i] = joined[model.atoms[i].residue];
  return of_atoms;
}

}  // namespace harker
