// Periodic systems, and brute-force sums over them that share no code with the library.
#pragma once

#include <functional>

#include "harker/core/random.h"
#include "harker/neighbors/neighbors.h"
#include "harker/periodic/engine.h"
#include "harker/pme/pme.h"

namespace harker::test {

struct System {
  /// The rows are a, b and c.
  Mat3 cell;
  std::vector<Vec3> positions;
  std::vector<double> charges;
  std::array<bool, 3> periodic{true, true, true};
  std::vector<uint8_t> mask;
  std::vector<ScaledPair> pairs;

  Vec3 lattice_vector(int a, int b, int c) const {
    return cell.transposed() * Vec3{1.0 * a, 1.0 * b, 1.0 * c};
  }
  Frames<double> view() const {
    return {{reinterpret_cast<const double*>(positions.data()), 3 * positions.size()},
            {reinterpret_cast<const double*>(&cell), 9},
            1,
            periodic};
  }
  /// Applies a linear map to the cell and the atoms.
  System transformed(const Mat3& map) const;
};

/// Uniformly random atoms in a rotated triclinic cell of about this edge.
System random_system(Random& random, size_t atoms, double edge);
/// Ions of +1, -1 and +1/2 on a jittered lattice, in a triclinic cell.
System ionic_system(uint64_t seed, int per_edge);

using Rows = std::vector<std::vector<Neighbor>>;
Rows rows_of(const NeighborRows& found);
/// All periodic images within the radius, in the order that NeighborRows promises.
Rows all_neighbors(const System& system, double radius);

struct EwaldSum {
  double energy = 0;
  std::vector<Vec3> forces;
  std::vector<double> potentials;
};
/// An Ewald sum converged to about 1e-12. With `mesh_alpha`, only its reciprocal-space part.
EwaldSum direct_ewald_sum(const System& system, double mesh_alpha = 0);

/// Calls the test with the CPU's engine, and then with each device's, for which `device` is set.
void for_each_engine(
    const std::function<void(const std::shared_ptr<Engine>&, const Device* device)>& test);

}  // namespace harker::test
