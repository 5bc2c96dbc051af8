#include "harker/restraints/topology.h"

#include <fmt/core.h>

#include <set>

#include "harker/model/crystal_atoms.h"
#include "harker/restraints/geometry.h"

namespace harker {
namespace {

// In angstroms. Consecutive residues are joined up to the longer of these distances, which allows
// for a rough model, and others up to the shorter.
constexpr double kMaxChainBond = 3, kMaxBond = 2;
constexpr double kMaxDisulphide = 2.6;
// The sigmas of a link with no published values, in angstroms and degrees.
constexpr double kLinkSigma = 0.02, kLinkAngleSigma = 3;
// The sigmas, in angstroms, that hold a bond, a 1-3 distance and a metal's bond as they started.
constexpr double kHeldBondSigma = 0.02, kHeldAngleSigma = 0.04, kHeldMetalSigma = 0.2;
constexpr double kTetrahedral = 109.5, kTrigonal = 120;

// An atom of the model in any of its conformations.
struct AtomName {
  uint32_t residue;
  std::string name;
  auto operator<=>(const AtomName&) const = default;
};

const Monomer* monomer_of(const Residue& residue, const MonomerLibrary& library) {
  const auto found = library.find(residue.name);
  return found == library.end() ? nullptr : &found->second;
}

// The bond's atom in the monomer that the model lacks, and that a link may have replaced; or -1.
int leaving_atom(const Model& model, uint32_t residue, const Monomer& monomer, int atom) {
  for (const int other : monomer.neighbors(atom)) {
    const bool is_absent = std::ranges::none_of(model.atoms_of(residue), [&](const Atom& a) {
      return a.name == monomer.atoms[other].name;
    });
    if (is_absent && monomer.neighbors(other).size() == 1) return other;
  }
  return -1;
}

class TopologyBuilder {
 public:
  TopologyBuilder(const Model& model, const UnitCell& crystal, const MonomerLibrary& library,
                  std::span<const Vec3> start)
      : model_(model), crystal_(crystal), library_(library), start_(start) {
    result_.neighbors.resize(model.atoms.size());
    result_.hydrogens.resize(model.atoms.size());
  }

  Topology build() {
    for (uint32_t r = 0; r < model_.residues.size(); ++r) link_to_next(r);
    for (const Link& link : model_.links) add_link(link);
    for (uint32_t r = 0; r < model_.residues.size(); ++r) add_monomer(r);
    hold_undescribed();
    for (const auto& [centre, partner] : open_angles_) add_link_angles(centre, partner);
    count_hydrogens();
    return std::move(result_);
  }

 private:
  const Monomer* monomer(uint32_t residue) const {
    return monomer_of(model_.residues[residue], library_);
  }

  std::optional<uint32_t> find(const AtomName& name, char altloc) const {
    for (const Atom& atom : model_.atoms_of(name.residue)) {
      if (atom.name == name.name && (atom.altloc == 0 || altloc == 0 || atom.altloc == altloc)) {
        return model_.index_of(atom);
      }
    }
    return std::nullopt;
  }

  // The atoms of these names in each conformation that has them all, or `min_count` of them.
  std::set<std::vector<uint32_t>> conformations(const std::vector<AtomName>& names,
                                                size_t min_count = SIZE_MAX) const {
    std::set<char> labels;
    for (const AtomName& name : names) {
      for (const Atom& atom : model_.atoms_of(name.residue)) {
        if (atom.altloc != 0 && atom.name == name.name) labels.insert(atom.altloc);
      }
    }
    if (labels.empty()) labels.insert(0);
    std::set<std::vector<uint32_t>> found;
    for (const char label : labels) {
      std::vector<uint32_t> atoms;
      for (const AtomName& name : names) {
        if (const auto atom = find(name, label)) atoms.push_back(*atom);
      }
      if (atoms.size() >= std::min(min_count, names.size())) found.insert(std::move(atoms));
    }
    return found;
  }

  void join(uint32_t a, uint32_t b, double length, double sigma) {
    if (std::ranges::count(result_.neighbors[a], b) > 0) return;
    result_.bonds.push_back({{a, b}, length, sigma});
    result_.neighbors[a].push_back(b);
    result_.neighbors[b].push_back(a);
  }
  void add_bond(const std::vector<AtomName>& names, double length, double sigma) {
    for (const auto& a : conformations(names)) join(a[0], a[1], length, sigma);
  }
  void add_angle(const std::vector<AtomName>& names, double value, double sigma) {
    for (const auto& a : conformations(names)) {
      result_.angles.push_back({{a[0], a[1], a[2]}, radians(value), radians(sigma)});
    }
  }
  void add_torsion(const std::vector<AtomName>& names, double value, double sigma, int period) {
    for (const auto& a : conformations(names)) {
      result_.torsions.push_back(
          {{a[0], a[1], a[2], a[3]}, radians(value), radians(sigma), period});
    }
  }
  void add_plane(const std::vector<AtomName>& names, double sigma) {
    constexpr size_t kMinAtoms = 4;
    if (names.size() < kMinAtoms) return;
    for (const auto& a : conformations(names, kMinAtoms)) result_.planes.push_back({a, sigma});
  }

  bool are_joined(const AtomName& first, const AtomName& second) const {
    const int step = model_.residues[second.residue].number - model_.residues[first.residue].number;
    return std::ranges::any_of(conformations({first, second}), [&](const auto& pair) {
      return (start_[pair[0]] - start_[pair[1]]).length() <
             (step == 0 || step == 1 ? kMaxChainBond : kMaxBond);
    });
  }

  // Residues that are alternatives to each other stand in a row, so the next may be a few on.
  void link_to_next(uint32_t r) {
    constexpr uint32_t kMaxStep = 3;
    const auto& residues = model_.residues;
    for (uint32_t next = r + 1; next <= r + kMaxStep && next < residues.size(); ++next) {
      if (residues[next].chain != residues[r].chain ||
          residues[next].kind == Residue::Kind::water) {
        return;
      }
      const bool has_alternatives =
          model_.atoms_of(next).front().altloc != 0 || model_.atoms_of(r).front().altloc != 0;
      if (next > r + 1 && !has_alternatives) return;
      if (are_joined({r, "C"}, {next, "N"})) add_peptide(r, next);
      if (are_joined({r, "O3'"}, {next, "P"})) add_phosphodiester(r, next);
    }
  }

  // The values are those of Engh and Huber (2001), as for the amino acids.
  void add_peptide(uint32_t r, uint32_t next) {
    const AtomName ca{r, "CA"}, c{r, "C"}, o{r, "O"}, n{next, "N"}, next_ca{next, "CA"};
    const std::string& name = model_.residues[next].name;
    const bool is_imino = name == "PRO" || name == "HYP";
    add_bond({c, n}, is_imino ? 1.338 : 1.336, 0.012);
    add_angle({ca, c, n}, model_.residues[r].name == "GLY" ? 116.2 : 117.2, 1.6);
    add_angle({o, c, n}, is_imino ? 121.1 : 122.7, 1.6);
    add_plane({ca, c, o, n}, 0.02);
    if (is_imino) add_plane({c, n, next_ca, {next, "CD"}}, 0.05);
    in_chain_.insert({c, n});
    const double at_amide_n = name == "GLY" ? 122.3 : 121.7;
    for (const auto& a : conformations({ca, c, o, n, next_ca})) {
      // Only one peptide in 3,000 is cis unless it comes before a proline, so a rough one is trans.
      const double omega = torsion_of(start_[a[0]], start_[a[1]], start_[a[3]], start_[a[4]]).value;
      const bool is_cis = std::abs(omega) < radians(is_imino ? 90 : 75);
      result_.peptides.push_back({a[0], a[1], a[2], a[3], a[4], is_cis});
      result_.torsions.push_back({{a[0], a[1], a[3], a[4]}, is_cis ? 0 : kPi, radians(5.8), 1});
      const double at_n = is_imino ? (is_cis ? 127.0 : 119.3) : at_amide_n;
      result_.angles.push_back({{a[1], a[3], a[4]}, radians(at_n), radians(is_cis ? 2.4 : 1.8)});
      if (const auto cd = find({next, "CD"}, model_.atoms[a[4]].altloc); cd && is_imino) {
        result_.angles.push_back(
            {{a[1], a[3], *cd}, radians(is_cis ? 120.6 : 128.4), radians(2.1)});
      }
    }
  }

  // The values are those of Parkinson et al. (1996), as for the nucleotides.
  void add_phosphodiester(uint32_t r, uint32_t next) {
    const AtomName o3{r, "O3'"}, p{next, "P"};
    add_bond({o3, p}, 1.607, 0.012);
    add_angle({{r, "C3'"}, o3, p}, 119.7, 1.6);
    add_angle({o3, p, {next, "O5'"}}, 104.0, 1.9);
    for (const char* oxygen : {"OP1", "OP2"}) add_angle({o3, p, {next, oxygen}}, 108.3, 3.2);
    in_chain_.insert({o3, p});
  }

  void add_link(const Link& link) {
    const auto first = model_.find(link.atoms[0]), second = model_.find(link.atoms[1]);
    if (!first || !second) return;
    const auto name_of = [&](uint32_t a) {
      return AtomName{model_.atoms[a].residue, model_.atoms[a].name};
    };
    const AtomName one = name_of(*first), other = name_of(*second);
    if (in_chain_.contains(one) && in_chain_.contains(other)) return;
    // A conformer this much further than the nearest, in angstroms, is one whose link has broken.
    constexpr double kBroken = 0.6;
    std::multimap<double, std::vector<uint32_t>> by_distance;
    for (const auto& a : conformations({one, other})) {
      const auto is_listed = [&](int n) {
        return link.atoms[n].altloc == 0 || link.atoms[n].altloc == model_.atoms[a[n]].altloc;
      };
      if (is_listed(0) && is_listed(1)) by_distance.emplace(length_of(link, a[0], a[1]), a);
    }
    for (const auto& [distance, a] : by_distance) {
      if (distance < by_distance.begin()->first + kBroken) link_atoms(link, a[0], a[1]);
    }
  }

  double length_of(const Link& link, uint32_t a, uint32_t b) const {
    const std::optional<Operation> mate = link.operation(start_[a], start_[b], crystal_);
    return (start_[a] - (mate ? *mate * start_[b] : start_[b])).length();
  }

  void link_atoms(const Link& link, uint32_t a, uint32_t b) {
    const std::optional<Operation> mate = link.operation(start_[a], start_[b], crystal_);
    const double distance = length_of(link, a, b);
    if (distance > kMaxLinkLength) return;
    const int first = model_.atoms[a].element, second = model_.atoms[b].element;
    if (link.kind == Link::Kind::metal || is_metal(first) || is_metal(second)) {
      result_.held.push_back({{a, b}, distance, kHeldMetalSigma, mate});
      return;
    }
    // Engh and Huber's S-S, and otherwise the sum of the covalent radii.
    const double length = first == kSulphur && second == kSulphur
                              ? 2.033
                              : covalent_radius(first) + covalent_radius(second);
    if (mate) {
      result_.bonds.push_back({{a, b}, length, kLinkSigma, mate});
      return;
    }
    const double from_a = replace_leaving_atom(a, b), from_b = replace_leaving_atom(b, a);
    join(a, b, from_a > 0 ? from_a : (from_b > 0 ? from_b : length), kLinkSigma);
  }

  // The partner takes over the restraints of the atom that left when the link was made. Returns
  // that atom's bond length if it was of the partner's element, and else 0.
  double replace_leaving_atom(uint32_t a, uint32_t partner) {
    const Atom &atom = model_.atoms[a], &other = model_.atoms[partner];
    const Monomer* const own = monomer(atom.residue);
    const int index = own != nullptr ? own->find(atom.name) : -1;
    const int left = index < 0 ? -1 : leaving_atom(model_, atom.residue, *own, index);
    if (left < 0) {
      open_angles_.insert({a, partner});
      return 0;
    }
    replacements_[{atom.residue, own->atoms[left].name}] = {other.residue, other.name};
    return own->atoms[left].element == other.element ? own->bond(index, left)->length : 0;
  }

  // The angles at an atom where a link replaced a hydrogen.
  void add_link_angles(uint32_t a, uint32_t partner) {
    const auto is_in_plane = [&](uint32_t atom) {
      return std::ranges::any_of(result_.planes, [&](const Topology::Plane& plane) {
        return std::ranges::count(plane.atoms, atom) > 0;
      });
    };
    // C-S-S is Engh and Huber's. A glycosidic C-O-C opens to about 115 degrees.
    const int element = model_.atoms[a].element;
    const double value = element == kSulphur  ? 103.8
                         : element == kOxygen ? 115
                         : is_in_plane(a)     ? kTrigonal
                                              : kTetrahedral;
    for (const uint32_t other : result_.neighbors[a]) {
      const bool is_another = model_.atoms[other].name != model_.atoms[partner].name ||
                              model_.atoms[other].residue != model_.atoms[partner].residue;
      if (!is_another || !model_.atoms[other].coexists_with(model_.atoms[partner])) continue;
      result_.angles.push_back({{other, a, partner}, radians(value), radians(kLinkAngleSigma)});
    }
  }

  void add_monomer(uint32_t r) {
    const Monomer* const own = monomer(r);
    if (own == nullptr) return;
    const auto names = [&](const auto& indices) {
      std::vector<AtomName> all;
      all.reserve(indices.size());
      for (const int i : indices) {
        const AtomName name{r, own->atoms[i].name};
        const auto replaced = replacements_.find(name);
        all.push_back(replaced == replacements_.end() ? name : replaced->second);
      }
      return all;
    };
    // A dictionary has the carboxylate of the free amino acid, where a chain has a carbonyl.
    const bool has_carbonyl = in_chain_.contains({r, "C"});
    const int o = own->find("O"), c = own->find("C"), ca = own->find("CA");
    const bool is_free_acid = has_carbonyl && o >= 0 && c >= 0 && own->has_positions;
    for (const auto& b : own->bonds) {
      add_bond(names(b.atoms), is_free_acid && &b == own->bond(c, o) ? 1.229 : b.length, b.sigma);
    }
    for (const auto& a : own->angles) {
      add_angle(names(a.atoms), is_free_acid && &a == own->angle(ca, c, o) ? 120.1 : a.value,
                a.sigma);
    }
    for (const auto& t : own->torsions) add_torsion(names(t.atoms), t.value, t.sigma, t.period);
    for (const auto& p : own->planes) add_plane(names(p.atoms), p.sigma);
    for (const auto& chirality : own->chiralities) {
      for (const auto& a : conformations(names(chirality.atoms))) {
        result_.chiralities.push_back(
            {{a[0], a[1], a[2], a[3]}, chirality.sign * ideal_volume(*own, chirality.atoms)});
      }
    }
  }

  // The volume of the parallelepiped of three bonds, from their lengths and angles.
  static double ideal_volume(const Monomer& own, const std::array<int, 4>& atoms) {
    double lengths = 1, squares = 0, product = 1;
    for (int i = 1; i <= 3; ++i) {
      const Monomer::Bond* const bond = own.bond(atoms[0], atoms[i]);
      const Monomer::Angle* const angle = own.angle(atoms[i], atoms[0], atoms[i % 3 + 1]);
      const double cosine = std::cos(radians(angle != nullptr ? angle->value : kTetrahedral));
      lengths *= bond != nullptr ? bond->length : 1.5;
      squares += square(cosine);
      product *= cosine;
    }
    return lengths * std::sqrt(std::max(1 - squares + 2 * product, 0.0));
  }

  bool is_described(const Atom& atom) const {
    const Monomer* const own = monomer(atom.residue);
    return (own != nullptr && own->find(atom.name) >= 0) ||
           model_.atoms_of(atom.residue).size() == 1;
  }

  void hold(uint32_t a, uint32_t b, double sigma) {
    result_.held.push_back({{a, b}, (start_[a] - start_[b]).length(), sigma});
  }

  void hold_bonds_of(const Atom& atom) {
    // A bond is this much longer than the sum of the covalent radii at most, in angstroms.
    constexpr double kTolerance = 0.5;
    const uint32_t a = model_.index_of(atom);
    for (const Atom& other : model_.atoms_of(atom.residue)) {
      const uint32_t b = model_.index_of(other);
      const double limit =
          covalent_radius(atom.element) + covalent_radius(other.element) + kTolerance;
      const bool is_another = b != a && atom.coexists_with(other);
      if (!is_another || (start_[a] - start_[b]).length() > limit ||
          std::ranges::count(result_.neighbors[a], b) > 0) {
        continue;
      }
      hold(a, b, kHeldBondSigma);
      result_.neighbors[a].push_back(b);
      result_.neighbors[b].push_back(a);
    }
  }

  void hold_angles_at(uint32_t centre, const std::vector<bool>& is_held) {
    const std::vector<uint32_t>& around = result_.neighbors[centre];
    const auto are_together = [&](size_t i, size_t j) {
      return model_.atoms[around[i]].coexists_with(model_.atoms[around[j]]);
    };
    for (size_t j = 1; j < around.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        if (are_together(i, j) && (is_held[centre] || is_held[around[i]] || is_held[around[j]])) {
          hold(around[i], around[j], kHeldAngleSigma);
        }
      }
    }
    if (!is_held[centre] || around.size() < 3 || !are_together(0, 1) || !are_together(0, 2) ||
        !are_together(1, 2)) {
      return;
    }
    const auto volume =
        chiral_volume_of(start_[centre], start_[around[0]], start_[around[1]], start_[around[2]]);
    result_.chiralities.push_back({{centre, around[0], around[1], around[2]}, volume.value});
  }

  void hold_undescribed() {
    std::vector<bool> is_held(model_.atoms.size());
    for (const Atom& atom : model_.atoms) {
      if (is_described(atom)) continue;
      is_held[model_.index_of(atom)] = true;
      hold_bonds_of(atom);
      auto& residues = result_.undescribed;
      if (residues.empty() || residues.back() != atom.residue) residues.push_back(atom.residue);
    }
    for (uint32_t a = 0; a < is_held.size(); ++a) hold_angles_at(a, is_held);
  }

  void count_hydrogens() {
    for (const Atom& atom : model_.atoms) {
      const Monomer* const own = monomer(atom.residue);
      const int index = own != nullptr ? own->find(atom.name) : -1;
      if (index < 0) continue;
      const uint32_t a = model_.index_of(atom);
      std::set<std::pair<uint32_t, std::string>> present;
      for (const uint32_t b : result_.neighbors[a]) {
        present.insert({model_.atoms[b].residue, model_.atoms[b].name});
      }
      const auto expected = std::ssize(own->neighbors(index));
      const auto gained = std::ssize(present) - expected;
      auto count = gained < 0 ? 0 : own->atoms[index].hydrogens - gained;
      // An amide's N has three neighbours in all. The hydrogens of a chain's end are left out.
      if (atom.name == "N" && model_.residue_of(atom).kind == Residue::Kind::polymer) {
        count = in_chain_.contains({atom.residue, "N"}) ? 3 - std::ssize(present) : 0;
      }
      result_.hydrogens[a] = static_cast<uint8_t>(std::max<ptrdiff_t>(count, 0));
    }
  }

  const Model& model_;
  const UnitCell& crystal_;
  const MonomerLibrary& library_;
  std::span<const Vec3> start_;
  /// The atoms of peptide and phosphodiester bonds.
  std::set<AtomName> in_chain_;
  /// For the leaving atoms of links, the atoms that stand in their place.
  std::map<AtomName, AtomName> replacements_;
  /// Each linked atom whose angles no dictionary gives, with its partner.
  std::set<std::pair<uint32_t, uint32_t>> open_angles_;
  Topology result_;
};

std::optional<Link::Kind> evident_link(const Model& model, const Atom& atom, const Atom& other,
                                       double distance, const MonomerLibrary& library) {
  if (atom.name == "SG" && other.name == "SG") return Link::Kind::disulphide;
  const Residue& residue = model.residue_of(atom);
  const Monomer* const own = monomer_of(residue, library);
  const bool is_nucleophile = other.element == kNitrogen || other.element == kOxygen;
  if (own == nullptr || residue.kind != Residue::Kind::ligand || distance > kMaxBond ||
      !is_nucleophile || model.residue_of(other).kind == Residue::Kind::water) {
    return std::nullopt;
  }
  const int index = own->find(atom.name);
  if (index < 0 || leaving_atom(model, atom.residue, *own, index) < 0) return std::nullopt;
  return Link::Kind::covalent;
}

}  // namespace

Topology topology_of(const Model& model, const UnitCell& crystal, const MonomerLibrary& library,
                     std::span<const Vec3> start) {
  return TopologyBuilder(model, crystal, library, start).build();
}

std::optional<std::string> contradiction(const Model& model, const Monomer& monomer) {
  // In angstroms: atoms two bonds apart are 1 A further than bonded ones. A rough model gets more
  // room, by the error of its CA-C bonds.
  constexpr double kTolerance = 0.7, kRoughness = 4, kCaToC = 1.525;
  double squares = 0, count = 1;
  for (size_t a = 1; a < model.atoms.size(); ++a) {
    const Atom &ca = model.atoms[a - 1], &c = model.atoms[a];
    if (ca.name != "CA" || c.name != "C" || ca.residue != c.residue) continue;
    squares += square((ca.position - c.position).length() - kCaToC);
    ++count;
  }
  const double tolerance = kTolerance + kRoughness * std::sqrt(squares / count);
  for (const Atom& atom : model.atoms) {
    const int index = model.residue_of(atom).name == monomer.name ? monomer.find(atom.name) : -1;
    if (index < 0) continue;
    for (const Atom& other : model.atoms_of(atom.residue)) {
      const Monomer::Bond* const bond = monomer.bond(index, monomer.find(other.name));
      const double distance = (atom.position - other.position).length();
      if (bond != nullptr && atom.coexists_with(other) && distance > bond->length + tolerance) {
        return fmt::format("it bonds {} to {}, which are {:.1f} A apart in the model's {}",
                           atom.name, other.name, distance, monomer.name);
      }
    }
  }
  return std::nullopt;
}

size_t add_evident_links(Model& model, const UnitCell& crystal, const MonomerLibrary& library) {
  const size_t before = model.links.size();
  const auto is_linked = [&](const Atom& atom) {
    AtomAddress own = model.address_of(atom);
    return std::ranges::any_of(model.links, [&](const Link& link) {
      return std::ranges::any_of(link.atoms, [&](const AtomAddress& end) {
        own.altloc = end.altloc;
        return end == own;
      });
    });
  };
  const CrystalAtoms around(model.positions(), crystal);
  for (const Atom& atom : model.atoms) {
    if (atom.name != "SG" && model.residue_of(atom).kind != Residue::Kind::ligand) continue;
    around.for_each_near(atom.position, kMaxDisulphide, [&](const CrystalAtoms::Image& image) {
      const Atom& other = model.atoms[image.atom];
      // Of the bonds to a residue's own mate, only a disulphide is not one within the molecule.
      const bool is_within = other.residue == atom.residue && (image.is_own || atom.name != "SG");
      if (is_within || !atom.coexists_with(other)) return;
      const auto kind = evident_link(model, atom, other, image.distance, library);
      if (!kind || is_linked(atom) || is_linked(other)) return;
      Link link{*kind, {model.address_of(atom), model.address_of(other)}, !image.is_own};
      for (AtomAddress& end : link.atoms) end.altloc = 0;
      model.links.push_back(std::move(link));
    });
  }
  return model.links.size() - before;
}

}  // namespace harker
