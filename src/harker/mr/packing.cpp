#include "harker/mr/packing.h"

#include <map>

#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

// In angstroms, between the points that stand for residues.
constexpr double kClash = 3, kTouch = 9;

struct Traces {
  void add(std::span<const Part> parts) {
    for (const Part& part : parts) {
      for (const Vec3& point : part.component->trace()) points.push_back(part.pose * point);
      owners.resize(points.size(), &part);
    }
  }

  std::vector<Vec3> points;
  std::vector<const Part*> owners;
};

}  // namespace

double clashing_share(std::span<const Part> placed, std::span<const Part> added,
                      const UnitCell& crystal) {
  Traces traces;
  traces.add(added);
  std::vector<bool> clashes(traces.points.size());
  traces.add(placed);
  for (const MatePair& pair : mate_pairs(traces.points, crystal, kClash, true)) {
    if (pair.first >= clashes.size()) break;
    if (traces.owners[pair.first] != traces.owners[pair.second] || !pair.operation.is_identity()) {
      clashes[pair.first] = true;
    }
  }
  return static_cast<double>(std::ranges::count(clashes, true)) /
         static_cast<double>(clashes.size());
}

void gather_parts(std::span<Part> parts, size_t first, const UnitCell& crystal) {
  for (size_t p = first; p < parts.size(); ++p) {
    Traces traces;
    traces.add(parts.first(p));
    const size_t before = traces.points.size();
    traces.add(parts.subspan(p, 1));
    Operation best = crystal.towards(
        parts[p].pose.shift, p == 0 ? crystal.axes() * Vec3{0.5, 0.5, 0.5} : parts[0].pose.shift);
    std::map<std::string, int> touches;
    int most = 0;
    for (const MatePair& pair :
         p == 0 ? std::vector<MatePair>() : mate_pairs(traces.points, crystal, kTouch, true)) {
      if (pair.first >= before || pair.second < before) continue;
      if (const int count = ++touches[crystal.text(pair.operation)]; count > most) {
        most = count;
        best = pair.operation;
      }
    }
    parts[p].pose = best * parts[p].pose;
  }
}

}  // namespace harker
