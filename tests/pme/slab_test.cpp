// Slabs, against the exact Ewald sum for two periodic axes (Parry 1975, Surf. Sci. 49, 433).
#include <gtest/gtest.h>

#include "support/files.h"
#include "support/periodic.h"

namespace harker::test {
namespace {

// The potential that a unit charge and its images along a and b give at r, which is 0 for the
// charge itself.
double parry_potential(const System& slab, const Vec3& r) {
  constexpr double kAlpha = 0.3;
  constexpr int kCells = 6;
  const Vec3 &a = slab.cell.rows[0], &b = slab.cell.rows[1], normal = a.cross(b).unit();
  const double area = a.cross(b).length(), z = r.dot(normal);
  double sum =
      -2 * kPi / area *
      (z * std::erf(kAlpha * z) + std::exp(-square(kAlpha * z)) / (kAlpha * std::sqrt(kPi)));
  for (int i = -kCells; i <= kCells; ++i) {
    for (int j = -kCells; j <= kCells; ++j) {
      const double distance = (r + a * i + b * j).length();
      sum += distance > 0 ? std::erfc(kAlpha * distance) / distance : -2 * kAlpha / std::sqrt(kPi);
      if (i == 0 && j == 0) continue;
      const Vec3 wave = (b.cross(normal) * i + normal.cross(a) * j) * (2 * kPi / area);
      const double k = wave.length();
      sum += kPi / area * std::cos(wave.dot(r)) / k *
             (std::exp(k * z) * std::erfc(k / (2 * kAlpha) + kAlpha * z) +
              std::exp(-k * z) * std::erfc(k / (2 * kAlpha) - kAlpha * z));
    }
  }
  return kCoulomb * sum;
}

double parry_potential_at(const System& slab, size_t i) {
  double sum = 0;
  for (size_t j = 0; j < slab.charges.size(); ++j) {
    sum += slab.charges[j] * parry_potential(slab, slab.positions[i] - slab.positions[j]);
  }
  return sum;
}

double parry_energy(const System& slab) {
  double sum = 0;
  for (size_t i = 0; i < slab.charges.size(); ++i) {
    sum += slab.charges[i] * parry_potential_at(slab, i) / 2;
  }
  return sum;
}

// A tilted slab with a strong dipole and a net charge, far from the origin.
System polar_slab() {
  Random random(4);
  System slab{.cell = {{{{9, 0, 0}, {2.5, 8, 0}, {0, 0, 0}}}}, .periodic = {true, true, false}};
  for (int i = 0; i < 13; ++i) {
    slab.charges.push_back(i % 2 == 0 ? 1 : -1);
    slab.positions.push_back({random.uniform(0, 9), random.uniform(0, 8),
                              40 + 2 * slab.charges[i] + random.uniform(0, 3)});
  }
  return slab.transformed(random.orientation());
}

TEST(DevicePme, ASlabHasTheTwoDimensionalEwaldSum) {
  constexpr double kTolerance = 1e-7, kStep = 1e-4, kMargin = 3 * kTolerance * kCoulomb;
  const System slab = polar_slab();
  const PmeChoice choice = choose_pme_parameters(slab.view(), slab.charges, {}, kTolerance);
  for_each_engine([&](const auto& engine, const Device*) {
    std::vector<double> forces(3 * slab.charges.size()), potentials(slab.charges.size());
    const PmeTotals totals =
        Pme<double>(choice.parameters, {}, engine)
            .compute({slab.view(), slab.charges, forces, potentials, false, true})[0];
    EXPECT_NEAR(totals.energy, parry_energy(slab), 10 * kMargin);
    for (size_t n = 0; n < forces.size(); ++n) {
      System ahead = slab, behind = slab;
      ahead.positions[n / 3] += kUnitVectors[n % 3] * kStep;
      behind.positions[n / 3] += kUnitVectors[n % 3] * -kStep;
      const double slope =
          (parry_potential_at(ahead, n / 3) - parry_potential_at(behind, n / 3)) / (2 * kStep);
      EXPECT_NEAR(forces[n], -slab.charges[n / 3] * slope, kMargin);
      EXPECT_NEAR(potentials[n / 3], parry_potential_at(slab, n / 3), 10 * kMargin);
    }
    for (const auto& [a, b] : {std::pair(0, 0), {2, 2}, {0, 1}, {1, 2}}) {
      const Mat3 strain = outer(kUnitVectors[a], kUnitVectors[b]) * kStep;
      const double slope = (parry_energy(slab.transformed(Mat3::identity() + strain)) -
                            parry_energy(slab.transformed(Mat3::identity() - strain))) /
                           (2 * kStep);
      EXPECT_NEAR(totals.virial[a][b], -slope, 100 * kMargin);
    }
  });
}

TEST(Pme, AnyAxisOfASlabMayBeTheOpenOne) {
  System slab = polar_slab();
  const double expected = parry_energy(slab);
  std::swap(slab.cell.rows[0], slab.cell.rows[2]);
  slab.periodic = {false, true, true};
  const PmeParameters parameters =
      choose_pme_parameters(slab.view(), slab.charges, {}, 1e-5).parameters;
  const auto energy_with = [&](const PmeOptions& options) {
    return Pme<double>(parameters, options)
        .compute({slab.view(), slab.charges, {}, {}, false, true})[0]
        .energy;
  };
  EXPECT_NEAR(energy_with({}), expected, 1e-4 * kCoulomb);
  EXPECT_FAULT(energy_with({.mesh_only = true}), InputError, "a slab needs the whole sum");
  slab.periodic[1] = false;
  EXPECT_FAULT(energy_with({}), InputError, "two or three axes");
}

}  // namespace
}  // namespace harker::test
