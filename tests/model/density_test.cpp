#include <gtest/gtest.h>

#include <numeric>

#include "harker/core/parallel.h"
#include "support/devices.h"
#include "support/models.h"
#include "support/structures.h"

namespace harker::test {
namespace {

struct Case {
  UnitCell crystal;
  std::vector<Atom> atoms;
};

// The last has atoms that are wider than its cell.
std::vector<Case> cases() {
  const UnitCell triclinic({23, 27, 31, 78, 99, 112}), orthorhombic({21, 34, 43}, group("P212121")),
      tiny({4.1, 5.3, 6.2, 90, 104, 90}, group("P21"));
  Case wide{tiny, random_atoms(tiny, 5, 3)};
  wide.atoms[1].b_iso = 300;
  return {{triclinic, random_atoms(triclinic, 200, 1)},
          {orthorhombic, random_atoms(orthorhombic, 200, 2)},
          wide};
}

std::vector<float> density_of(const Case& c, Probe probe, Accelerator* accelerator = nullptr) {
  Grid3 grid(GridLayout::with_spacing(c.crystal.axes(), 0.55));
  DensityPainter(accelerator).paint(Bricks(c.atoms, grid.layout(), {probe, 8}), grid);
  return grid.values();
}

bool has_same_bits(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(a, b, {}, std::bit_cast<uint32_t, float>,
                            std::bit_cast<uint32_t, float>);
}

TEST(Density, HoldsAllTheElectrons) {
  for (const Case& c : cases()) {
    double electrons = 0;
    for (const Atom& atom : c.atoms) electrons += atom.occupancy * atom.element;
    const std::vector<float> values = density_of(c, Probe::x_ray);
    EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / values.size() *
                    c.crystal.cell().volume(),
                electrons, 3e-3 * electrons);
  }
}

TEST(Density, HasTheSameBitsOnAnyThreadsAndInstructionSet) {
  for (const Case& c : cases()) {
    for (const Probe probe : {Probe::x_ray, Probe::electron}) {
      const std::vector<float> expected = density_of(c, probe);
      for_each_instruction_set([&] {
        for (const int threads : {1, 3}) {
          with_threads(threads,
                       [&] { EXPECT_TRUE(has_same_bits(density_of(c, probe), expected)); });
        }
      });
    }
  }
}

TEST(DeviceDensity, HasTheCpusBits) {
  for_each_device([](const Device& device) {
    Accelerator accelerator(device);
    for (const Case& c : cases()) {
      for (const Probe probe : {Probe::x_ray, Probe::electron}) {
        EXPECT_TRUE(has_same_bits(density_of(c, probe, &accelerator), density_of(c, probe)));
      }
    }
    EXPECT_EQ(launches(device, "gather_density"), 6);
    EXPECT_EQ(accelerator.failure(), "");
  });
}

std::vector<Vec3> vectors_of(const UnitCell& crystal, const std::vector<Miller>& indices) {
  std::vector<Vec3> vectors(indices.size());
  std::ranges::transform(indices, vectors.begin(),
                         [&](const Miller& hkl) { return crystal.reciprocal(hkl); });
  return vectors;
}

double r_against_direct_sum(const Case& c, double d_min, Probe probe) {
  const auto indices = c.crystal.group().unique_reflections(c.crystal.cell(), 0, 1 / square(d_min));
  const auto factors =
      StructureFactors(c.crystal, vectors_of(c.crystal, indices), {probe}).of(c.atoms);
  double differences = 0, total = 0;
  for (const size_t i : spread_indices(indices.size(), 200)) {
    const Complex expected = direct_factor(c.atoms, c.crystal, indices[i], probe);
    differences += std::abs(factors[i] - expected);
    total += std::abs(expected);
  }
  return differences / total;
}

TEST(StructureFactors, AgreeWithDirectSummation) {
  for (const Case& c : cases()) {
    for (const Probe probe : {Probe::x_ray, Probe::electron}) {
      for (const double d_min : {1.0, 2.0, 3.5}) {
        EXPECT_LT(r_against_direct_sum(c, d_min, probe), 0.002)
            << c.crystal.group().name() << " to " << d_min;
      }
    }
  }
}

TEST(StructureFactors, AgreeWithDirectSummationInAllGroups) {
  for (const SpaceGroup& own : SpaceGroup::all()) {
    const UnitCell crystal(cell_for(own, 6000), own);
    EXPECT_LT(
        r_against_direct_sum({crystal, random_atoms(crystal, 4, own.number())}, 3, Probe::x_ray),
        0.002)
        << own.name();
  }
}

TEST(StructureFactors, HaveTheGradientsOfFiniteDifferences) {
  const SpaceGroup own = group("C2221");
  const UnitCell crystal(cell_for(own, 12000), own);
  const std::vector<Atom> atoms = random_atoms(crystal, 6, 4);
  const auto indices = own.unique_reflections(crystal.cell(), 0, 0.25);
  Random random(5);
  std::vector<Complex> weights(indices.size());
  for (Complex& weight : weights) weight = {random.normal(), random.normal()};
  StructureFactors calculator(crystal, vectors_of(crystal, indices), {});
  calculator.of(atoms);
  const std::vector<AtomGradient> gradients = calculator.gradient(weights);
  const auto sum_for = [&](Atom atom, const Vec3& shift, double b) {
    atom.position += shift;
    atom.b_iso += b;
    double sum = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      sum += (std::conj(weights[i]) * direct_factor({&atom, 1}, crystal, indices[i])).real();
    }
    return sum;
  };
  for (size_t a = 0; a < atoms.size(); ++a) {
    const auto slope = [&](const Vec3& shift, double b) {
      return (sum_for(atoms[a], shift * 1e-4, b * 1e-4) -
              sum_for(atoms[a], shift * -1e-4, b * -1e-4)) /
             2e-4;
    };
    const Vec3 expected{slope(kUnitVectors[0], 0), slope(kUnitVectors[1], 0),
                        slope(kUnitVectors[2], 0)};
    EXPECT_LT((gradients[a].position - expected).length(), 0.01 * expected.length());
    EXPECT_NEAR(gradients[a].b_iso, slope({}, 1), 2e-4 * expected.length());
  }
}

}  // namespace
}  // namespace harker::test
