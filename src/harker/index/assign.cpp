#include "harker/index/assign.h"

#include "harker/core/parallel.h"
#include "harker/crystal/lattice.h"
#include "harker/index/lattice_fit.h"

namespace harker {

std::vector<Assignment> assign_spots(const Experiment& experiment, const std::vector<Spot>& spots) {
  struct Lattice {
    // The tolerance means the same for every setting of a lattice only in its reduced basis.
    explicit Lattice(const Crystal& c)
        : crystal(&c), reduce(to_reduced(c.cell(), c.group)), restore(reduce.inverse()) {}
    const Crystal* crystal;
    BasisChange reduce, restore;
  };
  std::vector<Lattice> lattices{Lattice(experiment.indexed_crystal())};
  for (const OtherLattice& other : experiment.other_lattices) lattices.emplace_back(other.crystal);

  std::vector<Assignment> assigned(spots.size());
  parallel_each(spots.size(), 512, [&](size_t i) {
    const Spot& spot = spots[i];
    const Vec3 point = reciprocal_point(experiment, spot);
    for (int n = 0; n < std::ssize(lattices); ++n) {
      const Lattice& l = lattices[n];
      const RealBasis basis =
          l.reduce.apply(l.crystal->basis_at(experiment.scan, spot.z).inverse());
      const Miller hkl = index_of(basis, point);
      const double residual = (basis * point - hkl.real()).length();
      if (!hkl.is_origin() && residual < assigned[i].residual) {
        assigned[i] = {n, l.restore.apply(hkl).value_or(Miller{}), residual};
      }
    }
  });
  return assigned;
}

size_t assign_indices(const Experiment& experiment, std::vector<Spot>& spots, int lattice) {
  const std::vector<Assignment> assigned = assign_spots(experiment, spots);
  size_t count = 0;
  for (size_t i = 0; i < spots.size(); ++i) {
    spots[i].hkl = assigned[i].lattice == lattice ? assigned[i].hkl : Miller{};
    count += static_cast<size_t>(spots[i].is_indexed());
  }
  return count;
}

}  // namespace harker
