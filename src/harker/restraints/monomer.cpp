#include "harker/restraints/monomer.h"

#include <algorithm>

#include "harker/crystal/elements.h"

namespace harker {

int Monomer::find(std::string_view atom) const {
  const auto found = std::ranges::find(atoms, atom, &Atom::name);
  return found == atoms.end() ? -1 : static_cast<int>(found - atoms.begin());
}

std::vector<int> Monomer::neighbors(int atom) const {
  std::vector<int> found;
  for (const Bond& b : bonds) {
    if (b.atoms[0] == atom) found.push_back(b.atoms[1]);
    if (b.atoms[1] == atom) found.push_back(b.atoms[0]);
  }
  return found;
}

const Monomer::Bond* Monomer::bond(int first, int second) const {
  const auto found = std::ranges::find_if(bonds, [&](const Bond& b) {
    return b.atoms == std::array{first, second} || b.atoms == std::array{second, first};
  });
  return found == bonds.end() ? nullptr : &*found;
}

const Monomer::Angle* Monomer::angle(int first, int centre, int last) const {
  const auto found = std::ranges::find_if(angles, [&](const Angle& a) {
    return a.atoms == std::array{first, centre, last} || a.atoms == std::array{last, centre, first};
  });
  return found == angles.end() ? nullptr : &*found;
}

std::vector<bool> Monomer::side_of(int first, int second) const {
  std::vector<bool> is_reached(atoms.size());
  is_reached[second] = true;
  for (std::vector<int> open{second}; !open.empty();) {
    const int from = open.back();
    open.pop_back();
    for (const int next : neighbors(from)) {
      if (is_reached[next] || (from == second && next == first)) continue;
      is_reached[next] = true;
      open.push_back(next);
    }
  }
  return is_reached;
}

bool Monomer::is_amide(int first, int second) const {
  if (atoms[first].element == kNitrogen) std::swap(first, second);
  const auto is_carbonyl_oxygen = [&](int a) {
    return atoms[a].element == kOxygen && !bond(first, a)->is_single;
  };
  return atoms[first].element == kCarbon && atoms[second].element == kNitrogen &&
         std::ranges::any_of(neighbors(first), is_carbonyl_oxygen);
}

std::vector<int> Monomer::bonds_from(int atom) const {
  std::vector<int> counts(atoms.size(), kUnconnected), order{atom};
  counts[atom] = 0;
  for (size_t n = 0; n < order.size(); ++n) {
    for (const int next : neighbors(order[n])) {
      if (counts[next] != kUnconnected) continue;
      counts[next] = counts[order[n]] + 1;
      order.push_back(next);
    }
  }
  return counts;
}

// Atoms are told apart by their elements and then, again and again, by their neighbours' classes
// (Morgan 1965, J. Chem. Doc. 5, 107). The two ways round a ring are not counted as alike.
bool Monomer::is_prochiral(int atom) const {
  constexpr int kRounds = 8;
  std::vector<int> classes(atoms.size());
  std::ranges::transform(atoms, classes.begin(),
                         [](const Atom& a) { return 8 * a.element + a.hydrogens; });
  for (int round = 0; round < kRounds; ++round) {
    std::vector<std::vector<int>> keys(atoms.size());
    for (const Bond& b : bonds) {
      keys[b.atoms[0]].push_back(classes[b.atoms[1]]);
      keys[b.atoms[1]].push_back(classes[b.atoms[0]]);
    }
    std::map<std::vector<int>, int> numbers;
    for (size_t a = 0; a < keys.size(); ++a) {
      std::ranges::sort(keys[a]);
      keys[a].push_back(classes[a]);
      classes[a] = numbers.try_emplace(keys[a], numbers.size()).first->second;
    }
  }
  const std::vector<int> around = neighbors(atom);
  return std::ranges::any_of(around, [&](int a) {
    const auto is_alike = [&](int b) { return b != a && classes[b] == classes[a]; };
    return std::ranges::any_of(around, is_alike) && !is_in_ring(atom, a);
  });
}

}  // namespace harker
