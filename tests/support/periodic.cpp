#include "support/periodic.h"

#include <complex>
#include <tuple>

#include "support/devices.h"

namespace harker::test {
namespace {

// Calls visit(shift, vector) for each image of `between` that is within the radius.
template <class Visit>
void for_each_image(const Mat3& cell, const std::array<bool, 3>& periodic, const Vec3& between,
                    double radius, const Visit& visit) {
  const Mat3 dual = cell.transposed().inverse();
  std::array<int, 3> low{}, high{};
  for (int axis = 0; axis < 3; ++axis) {
    if (!periodic[axis]) continue;
    const double middle = -dual.rows[axis].dot(between), reach = radius * dual.rows[axis].length();
    low[axis] = static_cast<int>(std::ceil(middle - reach));
    high[axis] = static_cast<int>(std::floor(middle + reach));
  }
  for (int a = low[0]; a <= high[0]; ++a) {
    for (int b = low[1]; b <= high[1]; ++b) {
      for (int c = low[2]; c <= high[2]; ++c) {
        const Vec3 v = between + cell.rows[0] * a + cell.rows[1] * b + cell.rows[2] * c;
        if (v.length() < radius) visit(std::array{a, b, c}, v);
      }
    }
  }
}

void add_reciprocal_part(const System& system, double alpha, EwaldSum& sum) {
  const double volume = std::abs(system.cell.determinant());
  const auto add_wave = [&](auto, const Vec3& k) {
    if (k.length() == 0) return;
    const double weight =
        4 * kPi / volume * std::exp(-k.length_squared() / (4 * alpha * alpha)) / k.length_squared();
    std::vector<std::complex<double>> phases;
    std::complex<double> total;
    for (size_t i = 0; i < system.positions.size(); ++i) {
      total += system.charges[i] * phases.emplace_back(std::polar(1.0, k.dot(system.positions[i])));
    }
    for (size_t i = 0; i < phases.size(); ++i) {
      const std::complex<double> wave = phases[i] * std::conj(total) * weight;
      sum.potentials[i] += wave.real();
      sum.forces[i] += k * wave.imag();
    }
  };
  for_each_image(system.cell.transposed().inverse() * (2 * kPi), {true, true, true}, {}, 11 * alpha,
                 add_wave);
}

void add_direct_part(const System& system, double alpha, EwaldSum& sum) {
  const double central = 2 * alpha / std::sqrt(kPi);
  const double volume = std::abs(system.cell.determinant());
  for (size_t i = 0; i < system.positions.size(); ++i) {
    for (size_t j = 0; j < system.positions.size(); ++j) {
      const double q = system.charges[j];
      sum.potentials[i] -= q * kPi / (volume * alpha * alpha);
      for_each_image(system.cell, system.periodic, system.positions[j] - system.positions[i],
                     5.5 / alpha, [&](auto, const Vec3& v) {
                       const double r = v.length();
                       const double screened = r > 0 ? std::erfc(alpha * r) / r : -central;
                       sum.potentials[i] += q * screened;
                       if (r > 0) {
                         sum.forces[i] +=
                             v *
                             (-q * (screened + central * std::exp(-square(alpha * r))) / (r * r));
                       }
                     });
    }
  }
  for (const auto& [i, j, scale] : system.pairs) {
    Vec3 nearest{1e9, 0, 0};
    for_each_image(system.cell, system.periodic, system.positions[j] - system.positions[i],
                   2 * std::cbrt(volume), [&](auto, const Vec3& v) {
                     nearest = v.length() < nearest.length() ? v : nearest;
                   });
    const double lost = nearest.length() > 0 ? (1 - scale) / nearest.length() : 0;
    const Vec3 field = nearest * (lost / std::max(nearest.length_squared(), 1e-300));
    sum.potentials[i] -= system.charges[j] * lost;
    sum.potentials[j] -= system.charges[i] * lost;
    sum.forces[i] += field * system.charges[j];
    sum.forces[j] += field * -system.charges[i];
  }
}

}  // namespace

System System::transformed(const Mat3& map) const {
  System other = *this;
  for (Vec3& row : other.cell.rows) row = map * row;
  for (Vec3& position : other.positions) position = map * position;
  return other;
}

System random_system(Random& random, size_t atoms, double edge) {
  const auto side = [&] { return edge * random.uniform(0.6, 1.5); };
  const auto lean = [&] { return edge * random.uniform(-0.5, 0.5); };
  System system{{{{{side(), 0, 0}, {lean(), side(), 0}, {lean(), lean(), side()}}}}};
  for (size_t i = 0; i < atoms; ++i) {
    system.positions.push_back(system.cell.transposed() *
                               Vec3{random.uniform(), random.uniform(), random.uniform()});
  }
  return system.transformed(random.orientation());
}

System ionic_system(uint64_t seed, int per_edge) {
  Random random(seed);
  System system = random_system(random, 0, 3.7 * per_edge);
  for (int n = 0; n < per_edge * per_edge * per_edge; ++n) {
    const auto along = [&](int i) { return (i % per_edge + random.uniform(0, 0.6)) / per_edge; };
    system.positions.push_back(system.cell.transposed() * Vec3{along(n), along(n / per_edge),
                                                               along(n / per_edge / per_edge)} +
                               system.lattice_vector(n % 3 - 1, n % 2, 0));
    system.charges.push_back(std::array{1.0, -1.0, 0.5}.at(random.bits() % 3));
  }
  return system;
}

Rows rows_of(const NeighborRows& found) {
  Rows rows;
  for (size_t i = 0; i + 1 < found.starts.size; ++i) {
    rows.emplace_back(found.entries.data + found.starts[i],
                      found.entries.data + found.starts[i + 1]);
  }
  return rows;
}

Rows all_neighbors(const System& system, double radius) {
  const auto count = static_cast<int32_t>(system.positions.size());
  const auto takes_part = [&](int32_t i) { return system.mask.empty() || system.mask[i] != 0; };
  Rows rows(count);
  for (int32_t i = 0; i < count; ++i) {
    for (int32_t j = 0; j < count && takes_part(i); ++j) {
      const auto add = [&](const std::array<int, 3>& shift, const Vec3& v) {
        if (takes_part(j) && (i != j || shift != std::array{0, 0, 0})) {
          rows[i].push_back({v.length(), j, shift});
        }
      };
      for_each_image(system.cell, system.periodic, system.positions[j] - system.positions[i],
                     radius, add);
    }
    std::ranges::sort(rows[i], [](const Neighbor& p, const Neighbor& q) {
      const bool is_tie = std::abs(p.distance - q.distance) < 1e-11;
      return is_tie ? std::tie(p.index, p.shift) < std::tie(q.index, q.shift)
                    : p.distance < q.distance;
    });
  }
  return rows;
}

EwaldSum direct_ewald_sum(const System& system, double mesh_alpha) {
  const size_t count = system.positions.size();
  const double alpha =
      mesh_alpha > 0 ? mesh_alpha : 4 / std::cbrt(std::abs(system.cell.determinant()));
  // Until the end, `forces` holds fields.
  EwaldSum sum{0, std::vector<Vec3>(count), std::vector<double>(count)};
  add_reciprocal_part(system, alpha, sum);
  if (mesh_alpha == 0) add_direct_part(system, alpha, sum);
  for (size_t i = 0; i < count; ++i) {
    sum.potentials[i] *= kCoulomb;
    sum.forces[i] = sum.forces[i] * (kCoulomb * system.charges[i]);
    sum.energy += system.charges[i] * sum.potentials[i] / 2;
  }
  return sum;
}

void for_each_engine(
    const std::function<void(const std::shared_ptr<Engine>&, const Device*)>& test) {
  test(std::make_shared<Engine>(Execution()), nullptr);
  for_each_device([&](const Device& device) { test(std::make_shared<Engine>(device), &device); });
}

}  // namespace harker::test
