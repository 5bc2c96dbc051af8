#include "harker/simulate/invented_protein.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "harker/core/random.h"
#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

// In angstroms: atoms that are not bonded come no nearer than this.
constexpr double kMinContact = 3;

// The atom that follows a, b and c at this bond length, bond angle and torsion angle (in degrees).
Vec3 next_point(const Vec3& a, const Vec3& b, const Vec3& c, double length, double angle,
                double torsion) {
  const Vec3 along = (c - b).unit(), normal = (b - a).cross(along).unit();
  return c + rotation(along, radians(torsion)) * (rotation(normal, radians(180 - angle)) * along) *
                 length;
}

Atom atom_named(const std::string& name, const Vec3& position) {
  const auto element = std::string_view("CNOS").find(name.front());
  return {.position = position,
          .element = std::array{kCarbon, kNitrogen, kOxygen, kSulphur}.at(element),
          .name = name};
}

struct SideChain {
  const char* residue;
  /// The atoms from the gamma position on; the chain has no branches.
  std::vector<std::string> atoms;
};

const std::array<SideChain, 6> kSideChains{{{"ALA", {}},
                                            {"SER", {"OG"}},
                                            {"NLE", {"CG", "CD", "CE"}},
                                            {"LYS", {"CG", "CD", "CE", "NZ"}},
                                            {"ORN", {"CG", "CD", "NE"}},
                                            {"MET", {"CG", "SD", "CE"}}}};

// Counts the atoms that clash with a point, in a time that does not grow with the chain.
class Occupied {
 public:
  void add(const Vec3& point) { bins_[bin_of(point).key()].push_back(point); }
  int count_near(const Vec3& point) const {
    int count = 0;
    const Miller own = bin_of(point);
    for (int n = 0; n < 27; ++n) {
      const auto bin =
          bins_.find(Miller{own.h + n % 3 - 1, own.k + n / 3 % 3 - 1, own.l + n / 9 - 1}.key());
      if (bin == bins_.end()) continue;
      for (const Vec3& other : bin->second) count += (other - point).length() < kMinContact ? 1 : 0;
    }
    return count;
  }

 private:
  static Miller bin_of(const Vec3& p) {
    return Miller::nearest({p.x / kMinContact, p.y / kMinContact, p.z / kMinContact});
  }

  std::unordered_map<uint64_t, std::vector<Vec3>> bins_;
};

// A loop and then a helix or a strand. Bonds and angles are those of Engh and Huber 1991 (Acta
// Cryst. A47, 392), rounded.
struct Segment {
  Segment(const std::array<Vec3, 3>& start, Random& random) : end(start) {
    const bool is_helix = random.uniform() < 0.6;
    const int loop = 3, length = loop + static_cast<int>(is_helix ? random.uniform(7, 14)
                                                                  : random.uniform(3, 7));
    for (int n = 0; n < length; ++n) {
      if (n < loop) {
        add_residue(random.uniform(-150, -55),
                    random.uniform() < 0.5 ? random.uniform(-55, 10) : random.uniform(100, 180),
                    random);
      } else {
        add_residue((is_helix ? -62 : -120) + 4 * random.normal(),
                    (is_helix ? -43 : 132) + 4 * random.normal(), random);
      }
    }
  }

  void add_residue(double phi, double psi, Random& random) {
    const auto [last_c, n, ca] = end;
    const Vec3 c = next_point(last_c, n, ca, 1.525, 111, phi),
               next_n = next_point(n, ca, c, 1.33, 116, psi);
    end = {c, next_n, next_point(ca, c, next_n, 1.46, 122, 180)};
    const auto add = [&](const std::string& name, const Vec3& position) {
      part.atoms.emplace_back(atom_named(name, position)).residue =
          static_cast<uint32_t>(part.residues.size());
    };
    std::array last{n, ca, next_point(c, n, ca, 1.53, 110.5, -122)};
    add("N", n);
    add("CA", ca);
    add("C", c);
    add("O", next_point(n, ca, c, 1.23, 121, psi + 180));
    add("CB", last[2]);
    const SideChain& side = kSideChains[random.bits() % kSideChains.size()];
    for (const std::string& name : side.atoms) {
      const bool has_sulphur = name[0] == 'S' || part.atoms.back().element == kSulphur;
      const double torsion = name[1] == 'G' && random.uniform() < 0.6 ? -65 : 180;
      last = {last[1], last[2],
              next_point(last[0], last[1], last[2], has_sulphur ? 1.8 : 1.5, 111, torsion)};
      add(name, last[2]);
    }
    part.residues.push_back({"A", side.residue});
  }

  /// The last carbonyl carbon, and the next residue's N and CA.
  std::array<Vec3, 3> end;
  Model part;
};

// A segment is cheap if it is near the origin, and neither it nor the way ahead of it clashes.
double cost_of(const Segment& segment, const Occupied& occupied) {
  double distances = 0, clashes = 0;
  for (const Atom& atom : segment.part.atoms) {
    distances += atom.position.length();
    // The first residue is bonded to what came before.
    if (atom.residue > 0) clashes += occupied.count_near(atom.position);
  }
  for (const double ahead : {2.0, 4.0, 6.0}) {
    clashes +=
        occupied.count_near(segment.end[2] + (segment.end[2] - segment.end[0]).unit() * ahead);
  }
  return distances / static_cast<double>(segment.part.atoms.size()) + 5 * clashes;
}

// Adds a six-membered ring with three substituents, where it has most contacts with the protein.
void add_ligand(Model& model, const Occupied& occupied, Random& random) {
  const std::vector<Vec3> protein = model.positions();
  std::vector<Atom> best;
  for (long max_contacts = -1, trial = 0; trial < 2000 || best.empty(); ++trial) {
    const Vec3 near = protein[random.bits() % protein.size()];
    const Operation pose{random.orientation(), near + random.normal_vector().unit() *
                                                          (5 + 1e-3 * static_cast<double>(trial))};
    std::vector<Atom> atoms;
    for (const std::string name : {"C1", "C2", "N3", "C4", "C5", "C6", "O1", "S2", "C7"}) {
      const auto n = static_cast<double>(atoms.size());
      atoms.push_back(
          atom_named(name, pose * (rotation(kUnitVectors[2], (n < 6 ? n : 2 * n + 1) * kPi / 3) *
                                   Vec3{n < 6 ? 1.39 : 2.9, 0, 0})));
    }
    if (std::ranges::any_of(
            atoms, [&](const Atom& atom) { return occupied.count_near(atom.position) > 0; })) {
      continue;
    }
    const auto contacts = std::ranges::count_if(
        protein, [&](const Vec3& p) { return (p - pose.translation).length() < 8; });
    if (contacts > max_contacts) std::tie(max_contacts, best) = std::pair(contacts, atoms);
  }
  for (Atom& atom : best) {
    model.atoms.emplace_back(atom).residue = static_cast<uint32_t>(model.residues.size());
  }
  model.residues.push_back(
      {"A", "LIG", static_cast<int>(model.residues.size()) + 1, ' ', Residue::Kind::ligand});
}

}  // namespace

Model invented_protein(int atoms, double b_iso, uint64_t seed) {
  Random random(seed);
  Model model;
  Occupied occupied;
  for (std::array<Vec3, 3> end{{{-0.7, 1.13, 0}, {}, {1.46, 0, 0}}};
       std::ssize(model.atoms) < atoms;) {
    Segment best(end, random);
    double best_cost = HUGE_VAL;
    for (int trial = 0; trial < 150; ++trial) {
      Segment segment(end, random);
      if (const double cost = cost_of(segment, occupied); cost < best_cost) {
        std::tie(best_cost, best) = std::pair(cost, std::move(segment));
      }
    }
    end = best.end;
    const auto before = static_cast<uint32_t>(model.residues.size());
    for (Atom& atom : best.part.atoms) {
      if (std::ssize(model.atoms) >= atoms && atom.name == "N") break;
      if (atom.name == "N") {
        model.residues.emplace_back(best.part.residues[atom.residue]).number =
            static_cast<int>(before + atom.residue) + 1;
      }
      occupied.add(atom.position);
      model.atoms.emplace_back(atom).residue += before;
    }
  }
  add_ligand(model, occupied, random);
  const std::vector<int> neighbors = neighbor_counts(model.positions(), 8);
  const double max_neighbors = std::ranges::max(neighbors) + 1;
  for (size_t a = 0; a < neighbors.size(); ++a) {
    model.atoms[a].b_iso = b_iso * (1.5 - neighbors[a] / max_neighbors);
  }
  return model.moved({Mat3::identity(), -model.centre()});
}

std::string invented_ligand_dictionary() {
  const std::array<std::string, 6> ring{"C1", "C2", "N3", "C4", "C5", "C6"};
  const std::map<size_t, std::string> substituents{{1, "O1"}, {3, "S2"}, {5, "C7"}};
  std::string atoms, bonds, angles, plane;
  const auto add_atom = [&](const std::string& name) {
    atoms += fmt::format("LIG {} {}\n", name, name.front());
    plane += fmt::format("LIG ring {} 0.02\n", name);
  };
  for (size_t n = 0; n < ring.size(); ++n) {
    const std::string &before = ring[(n + 5) % 6], &after = ring[(n + 1) % 6];
    add_atom(ring[n]);
    bonds += fmt::format("LIG {} {} aromatic 1.39 0.02\n", ring[n], after);
    angles += fmt::format("LIG {} {} {} 120 2\n", before, ring[n], after);
    if (!substituents.contains(n)) continue;
    add_atom(substituents.at(n));
    bonds += fmt::format("LIG {} {} single 1.51 0.02\n", ring[n], substituents.at(n));
    for (const std::string& side : {before, after}) {
      angles += fmt::format("LIG {} {} {} 120 2\n", side, ring[n], substituents.at(n));
    }
  }
  std::string text = "data_comp_LIG\n";
  const auto add_loop = [&](const char* category, const std::vector<const char*>& items,
                            const std::string& rows) {
    text += fmt::format("\nloop_\n_chem_comp_{}.comp_id\n", category);
    for (const char* item : items) text += fmt::format("_chem_comp_{}.{}\n", category, item);
    text += rows;
  };
  add_loop("atom", {"atom_id", "type_symbol"}, atoms);
  add_loop("bond", {"atom_id_1", "atom_id_2", "type", "value_dist", "value_dist_esd"}, bonds);
  add_loop("angle", {"atom_id_1", "atom_id_2", "atom_id_3", "value_angle", "value_angle_esd"},
           angles);
  add_loop("plane_atom", {"plane_id", "atom_id", "dist_esd"}, plane);
  return text;
}

Model bent(Model model, double rmsd, uint64_t seed) {
  constexpr int kWaves = 6;
  constexpr double kWavelength = 45;
  Random random(seed, 1);
  const std::vector<Vec3> start = model.positions();
  for (int n = 0; n < kWaves; ++n) {
    const Vec3 wave = random.normal_vector().unit() * (2 * kPi / kWavelength);
    // A shift across the wave shears, and so changes bonds less than one along it would.
    const Vec3 shift = wave.cross(random.normal_vector()).unit() * (rmsd * std::sqrt(2.0 / kWaves));
    const double phase = random.uniform(0, 2 * kPi);
    for (size_t a = 0; a < start.size(); ++a) {
      model.atoms[a].position += shift * std::sin(wave.dot(start[a]) + phase);
    }
  }
  return model;
}

}  // namespace harker
