#include "harker/index/index_vectors.h"

#include <algorithm>

#include "harker/crystal/lattice.h"
#include "harker/index/lattice_fit.h"

namespace harker {
namespace {

// The best lattice of the known cell, in the setting of its reduced form.
std::optional<RealBasis> find_lattice(const Indexer& indexer, std::span<const Vec3> points,
                                      const Cell& reduced) {
  for (const RealBasis& rough : indexer.propose(points, LatticeSearch::for_cell(reduced))) {
    const auto changes = matching_bases(Cell::of(rough), reduced, {}, kKnownCellTolerance);
    if (changes.empty()) continue;
    // The best of the known cell's orientations decides.
    if (evidence_for(rough, points) < kMinEvidence) break;
    const RealBasis basis = changes.front().apply(rough), free = refine_basis(basis, points);
    return lattice_score(free, points) > lattice_score(basis, points) &&
                   Cell::of(free).distance_to(reduced) < kKnownCellTolerance
               ? free
               : basis;
  }
  return std::nullopt;
}

}  // namespace

std::vector<VectorLattice> index_vectors(std::vector<Vec3> points, const Cell& cell,
                                         const SpaceGroup& group, const IndexerChoice& choice,
                                         size_t max_lattices) {
  const BasisChange reduce = to_reduced(cell, group);
  std::erase_if(points, [](const Vec3& point) { return point.length() < 1e-6; });
  std::ranges::stable_sort(points, {}, &Vec3::length_squared);
  std::vector<VectorLattice> lattices;
  std::vector<RealBasis> earlier;
  for (const auto& indexer : choice.indexers) {
    while (lattices.size() < max_lattices && points.size() >= kMinStillSpots) {
      const auto basis = find_lattice(*indexer, points, reduce.apply(cell));
      if (!basis) break;
      const auto is_repeat = [&](const RealBasis& other) { return is_same_lattice(*basis, other); };
      const size_t indexed =
          std::erase_if(points, [&](const Vec3& p) { return !index_of(*basis, p).is_origin(); });
      if (std::ranges::any_of(earlier, is_repeat)) break;
      earlier.push_back(*basis);
      lattices.push_back({reduce.inverse().apply(*basis), indexed, indexer->name()});
    }
    if (!lattices.empty()) break;
  }
  return lattices;
}

}  // namespace harker
