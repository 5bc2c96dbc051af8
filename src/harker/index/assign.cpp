#include "harker/index/assign.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"
#include "harker/index/lattice_fit.h"

namespace harker {

std::vector<Spot> bare_sample(const std::vector<Spot>& spots, size_t max_count) {
  const std::vector<size_t> chosen = spread_indices(spots.size(), max_count);
  std::vector<Spot> sample(chosen.size());
  std::ranges::transform(chosen, sample.begin(), [&](size_t i) {
    const Spot& s = spots[i];
    return Spot{s.panel, s.centroid, s.z, s.variance, s.box, s.intensity};
  });
  return sample;
}

std::vector<Assignment> assign_spots(const Experiment& experiment, const std::vector<Spot>& spots) {
  struct Lattice {
    int number;
    const Crystal* crystal;
    Mat3 to_first_domain;
    // The tolerance means the same for every setting of a lattice only in its reduced basis.
    BasisChange reduce, restore;
  };
  std::vector<Lattice> lattices;
  for (int n = 0; n <= std::ssize(experiment.other_lattices); ++n) {
    const Crystal& crystal = experiment.lattice(n);
    const BasisChange reduce = to_reduced(crystal.cell(), crystal.group);
    for (const Domain& domain : crystal.domains.empty() ? std::vector{Domain()} : crystal.domains) {
      lattices.push_back({n, &crystal, rotation(-domain.rotation), reduce, reduce.inverse()});
    }
  }

  std::vector<Assignment> assigned(spots.size());
  parallel_each(spots.size(), 128, [&](size_t i) {
    const Spot& spot = spots[i];
    const Vec3 seen = reciprocal_point(experiment, spot);
    for (const Lattice& l : lattices) {
      const Vec3 point = l.to_first_domain * seen;
      const RealBasis basis =
          l.reduce.apply(l.crystal->basis_at(experiment.scan, spot.z).inverse());
      const Miller hkl = index_of(basis, point);
      const double residual = (basis * point - hkl.real()).length();
      if (hkl.is_origin()) continue;
      Assignment& own = assigned[i];
      if (l.number != own.lattice) {
        own.runner_up = std::min(own.runner_up, std::max(residual, own.residual));
      }
      if (residual < own.residual) {
        own = {l.number, l.restore.apply(hkl).value_or(Miller{}), residual, own.runner_up};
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
    spots[i].is_shared = assigned[i].runner_up < kCloseFit;
    count += static_cast<size_t>(spots[i].is_indexed());
  }
  return count;
}

}  // namespace harker
