#include "harker/mr/packing.h"

#include <map>

#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

// In angstroms, between trace atoms. CA atoms are never nearer than 3 A, and two within 9 A belong
// to residues whose side chains can touch.
constexpr double kClashDistance = 3, kContactDistance = 9;

struct Traces {
  void add(std::span<const ModelCopy> copies) {
    for (const ModelCopy& copy : copies) {
      for (const Vec3& point : copy.component->trace) points.push_back(copy.pose * point);
      owners.resize(points.size(), &copy);
    }
  }

  std::vector<Vec3> points;
  std::vector<const ModelCopy*> owners;
};

}  // namespace

double clash_fraction(std::span<const ModelCopy> placed, std::span<const ModelCopy> added,
                      const UnitCell& crystal) {
  Traces traces;
  traces.add(added);
  std::vector<bool> clashes(traces.points.size());
  traces.add(placed);
  for (const MatePair& pair : mate_pairs(traces.points, crystal, kClashDistance, true)) {
    if (pair.first >= clashes.size()) break;
    if (traces.owners[pair.first] != traces.owners[pair.second] || !pair.operation.is_identity()) {
      clashes[pair.first] = true;
    }
  }
  return static_cast<double>(std::ranges::count(clashes, true)) /
         static_cast<double>(clashes.size());
}

void gather_oligomer(std::span<ModelCopy> copies, size_t first, const UnitCell& crystal) {
  for (size_t p = first; p < copies.size(); ++p) {
    Traces traces;
    traces.add(copies.first(p));
    const size_t before = traces.points.size();
    traces.add(copies.subspan(p, 1));
    Operation best = crystal.to_nearest_image(
        copies[p].pose.translation,
        p == 0 ? crystal.axes() * Vec3{0.5, 0.5, 0.5} : copies[0].pose.translation);
    std::map<std::string, int> contacts;
    int max_contacts = 0;
    for (const MatePair& pair : p == 0
                                    ? std::vector<MatePair>()
                                    : mate_pairs(traces.points, crystal, kContactDistance, true)) {
      if (pair.first >= before || pair.second < before) continue;
      if (const int count = ++contacts[crystal.text(pair.operation)]; count > max_contacts) {
        max_contacts = count;
        best = pair.operation;
      }
    }
    copies[p].pose = best * copies[p].pose;
  }
}

}  // namespace harker
