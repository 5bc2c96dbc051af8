#include "harker/mr/packing.h"

#include <map>

#include "harker/model/atom_pairs.h"
#include "harker/model/crystal_atoms.h"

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
  const size_t count = traces.points.size();
  traces.add(placed);
  const CrystalAtoms around(traces.points, crystal);
  double clashes = 0;
  for (size_t n = 0; n < count; ++n) {
    const auto is_foreign = [&](const CrystalAtoms::Image& image) {
      return !image.is_own || traces.owners[image.atom] != traces.owners[n];
    };
    bool does_clash = false;
    around.for_each_near(traces.points[n], kClashDistance, [&](const CrystalAtoms::Image& image) {
      does_clash = does_clash || is_foreign(image);
    });
    clashes += does_clash ? 1 : 0;
  }
  return clashes / static_cast<double>(count);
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
