// Molecular replacement, on planted structures.
#include <gtest/gtest.h>

#include "harker/model/contacts.h"
#include "harker/model/domains.h"
#include "harker/mr/block_rice.h"
#include "harker/mr/place.h"
#include "harker/mr/rotation_function.h"
#include "harker/mr/search_model.h"
#include "harker/mr/superpose.h"

#include "harker/simulate/invented_protein.h"
#include "support/devices.h"
#include "support/models.h"
#include "support/structures.h"

namespace harker::test {
namespace {

// Gaussians at these points and their opposites.
double bumps_at(std::span<const Vec3> points, const Vec3& u) {
  double sum = 0;
  for (const Vec3& p : points) {
    sum += std::exp(-(u - p).length_squared() / 8) + std::exp(-(u + p).length_squared() / 8);
  }
  return sum;
}

struct RotatedBumps {
  RotatedBumps() {
    Random random(1);
    orientation = random.orientation();
    for (int n = 0; n < 6; ++n) {
      second.push_back(random.normal_vector().unit() * random.uniform(4, 9));
      first.push_back(orientation * second.back());
    }
  }

  static Grid3 grid_of(std::span<const Vec3> points) {
    Grid3 grid(GridLayout{Mat3::identity() * 32, {64, 64, 64}});
    for (int n = 0; n < 64 * 64 * 64; ++n) {
      const GridPoint p{n % 64 - 32, n / 64 % 64 - 32, n / 4096 - 32};
      grid.at(p) =
          static_cast<float>(bumps_at(points, Vec3{1.0 * p[0], 1.0 * p[1], 1.0 * p[2]} / 2));
    }
    return grid;
  }
  RotationFunction function(Accelerator* accelerator) const {
    return {grid_of(first), grid_of(second), {15, 20, 24}, accelerator};
  }

  Mat3 orientation;
  std::vector<Vec3> first, second;
};

TEST(RotationFunction, IsTheOverlapOfTwoFunctions) {
  const RotatedBumps bumps;
  const RotationFunction function = bumps.function(nullptr);
  Correlation cc;
  for (const size_t sample : spread_indices(function.values().size(), 997)) {
    // Two such Gaussians overlap by another, which is wider.
    double overlap = 0;
    for (const Vec3& p : bumps.first) {
      for (const Vec3& q : bumps.second) {
        const Vec3 rotated = function.orientation(sample) * q;
        overlap += std::exp(-(p - rotated).length_squared() / 16) +
                   std::exp(-(p + rotated).length_squared() / 16);
      }
    }
    cc.add(function.values()[sample], overlap);
  }
  EXPECT_GT(cc.value(), 0.999);
  const std::array identity{Operation{Mat3::identity(), {}}};
  EXPECT_TRUE(are_same_orientation(function.highest(identity, 0.2, 1).at(0), bumps.orientation,
                                   identity, radians(6)));
}

TEST(DeviceRotationFunction, AgreesWithTheCpu) {
  const RotatedBumps bumps;
  const RotationFunction expected = bumps.function(nullptr);
  for_each_device([&](const Device& device) {
    Accelerator accelerator(device);
    const RotationFunction found = bumps.function(&accelerator);
    // The sums are in double precision, so at most their last rounding differs.
    float worst = 0;
    for (size_t n = 0; n < found.values().size(); ++n) {
      worst = std::max(worst, std::abs(found.values()[n] - expected.values()[n]));
    }
    EXPECT_LE(worst, 1e-6 * std::ranges::max(expected.values()));
    EXPECT_EQ(launches(device, "sum_degrees"), 1);
  });
}

TEST(MolecularTransform, AgreesWithDirectSummation) {
  const Model model = invented_protein(200, 20, 1);
  const MolecularTransform transform(model.atoms, 3, {});
  const UnitCell box({71, 83, 97, 80, 95, 100});
  const auto indices = box.group().unique_reflections(box.cell(), 0, 1 / 9.0);
  double differences = 0, total = 0;
  for (const size_t i : spread_indices(indices.size(), 300)) {
    const Complex expected = direct_factor(model.atoms, box, indices[i]);
    differences += std::abs(Complex(transform.at(box.reciprocal(indices[i]))) - expected);
    total += std::abs(expected);
  }
  EXPECT_LT(differences / total, 0.04);
}

// What sum_mates gives for one reflection, if the molecule is turned and shifted in its own frame.
Complex sum_over(const MolecularTransform& transform, std::span<const MoleculeImage> images,
                 const Vec3& s, const Mat3& turn, const Vec3& shift) {
  Complex sum;
  for (const MoleculeImage& image : images) {
    const Vec3 q = image.to_molecule * s;
    sum += Complex(transform.at(turn * q)) *
           std::polar(1.0, 2 * kPi * (s.dot(image.position) + q.dot(shift)));
  }
  return sum;
}

TEST(MateSums, AreThoseOfSingleLookUpsWithTheSlopesOfFiniteDifferences) {
  const MolecularTransform transform(invented_protein(200, 20, 1).atoms, 3, {});
  Random random(1);
  const std::vector<MoleculeImage> images{{random.orientation(), {31, -7, 12}},
                                          {random.orientation(), {-55, 80, 3}}};
  VectorBlock vectors;
  for (BlockColumn& column : vectors) {
    for (float& value : column) value = static_cast<float>(random.uniform(-0.18, 0.18));
  }
  constexpr double kStep = 2e-4;
  const Mat3 still = rotation({1, 0, 0}, 0);
  for_each_instruction_set([&] {
    MateSums plain, sums;
    sum_mates(transform, images, vectors, plain);
    sum_mates_with_gradient(transform, images, vectors, sums);
    std::array<double, 3> errors{}, sizes{};
    const auto compare = [&](int kind, Complex found, Complex expected) {
      errors[kind] += std::abs(found - expected);
      sizes[kind] += std::abs(expected);
    };
    for (size_t n = 0; n < kMateBlock; ++n) {
      const auto at = [&](const Mat3& turn, const Vec3& shift) {
        return sum_over(transform, images, {vectors[0][n], vectors[1][n], vectors[2][n]}, turn,
                        shift);
      };
      EXPECT_EQ(plain.factor[n], sums.factor[n]);
      compare(0, sums.factor[n], at(still, {}));
      for (int i = 0; i < 3; ++i) {
        const Vec3 axis = still.rows[i];
        compare(1, sums.torque[i][n],
                (at(rotation(axis, -kStep), {}) - at(rotation(axis, kStep), {})) / (2 * kStep));
        compare(2, Complex(0, 2 * kPi) * Complex(sums.moment[i][n]),
                (at(still, axis * kStep) - at(still, axis * -kStep)) / (2 * kStep));
      }
    }
    EXPECT_LT(errors[0] / sizes[0], 1e-3);
    EXPECT_LT(errors[1] / sizes[1], 0.01);
    EXPECT_LT(errors[2] / sizes[2], 1e-3);
  });
}

TEST(MateSums, RiceOfABlockIsThatOfEachReflection) {
  Random random(1);
  ObservedBlock observed{};
  PhasorColumn calculated{};
  BlockColumn variances;
  variances.fill(1);
  std::vector<Rice> expected;
  // The last places stay unused.
  for (size_t n = 0; n < kMateBlock - 3; ++n) {
    const auto size = [&] { return static_cast<float>(std::exp(random.uniform(-2, 1.3))); };
    observed.e_eff[n] = size();
    observed.weight[n] = n % 3 == 0 ? 0.5F : 1;
    calculated.set(n, std::polar(size(), static_cast<float>(n)));
    variances[n] = static_cast<float>(random.uniform(0.1, 1));
    expected.emplace_back(observed.e_eff[n], std::abs(calculated[n]), variances[n], n % 3 == 0);
  }
  for_each_instruction_set([&] {
    const BlockRice found(observed, calculated, variances);
    double gain = 0;
    for (size_t n = 0; n < expected.size(); ++n) {
      gain += expected[n].gain;
      EXPECT_NEAR(found.by_calculated[n] * std::abs(calculated[n]), expected[n].by_calculated,
                  3e-3);
      EXPECT_NEAR(found.by_variance[n], expected[n].by_variance, 3e-3);
    }
    EXPECT_NEAR(found.gain, gain, 2e-3);
  });
}

ModelPlacement search(const MergedData& data, PlacementRequest request) {
  const Observed observed = Observed::of(data);
  request.groups = possible_groups(observed);
  return place_by_search(request, observed);
}

void expect_solved(const ModelPlacement& placement, const Model& truth, size_t copies) {
  const MrSolution& solution = placement.solution;
  EXPECT_EQ(solution.model.group, truth.group);
  EXPECT_EQ(solution.copies.size(), copies);
  EXPECT_GT(solution.tfz, kClearTfz);
  EXPECT_GT(amplitude_correlation(solution.model, truth), 0.8);
}

TEST(Replacement, SolvesEachLatticeAndFindsTheHand) {
  for (const char* name : {"P1", "P21", "C2", "P21212", "I4", "P43212", "R3", "P6122", "P213"}) {
    SCOPED_TRACE(name);
    const SimulatedStructure structure = make_structure(name, {400}, 2.6);
    MergedData data = measure(structure);
    data.group = data.group.enantiomorph();
    expect_solved(search(data, {{{"model", structure.search}}}), structure.truth, 1);
  }
}

TEST(Replacement, CountsTheCopies) {
  const SimulatedStructure structure = make_structure("P21", {400, 3});
  expect_solved(search(measure(structure), {{{"model", structure.search}}}), structure.truth, 3);
}

TEST(Replacement, TakesOneChainOfSeveralAlike) {
  const SimulatedStructure structure = make_structure("P212121", {400});
  Model dimer = structure.search;
  dimer.append(structure.search.moved({rotation({0, 2, 0}), {40, 0, 0}}));
  expect_solved(search(measure(structure), {{{"dimer", dimer}}}), structure.truth, 1);
}

TEST(Replacement, KeepsTheBestAlternativeAndFindsNothingInAWrongOne) {
  const SimulatedStructure structure = make_structure("P212121", {400});
  const ModelPlacement placement =
      search(measure(structure),
             {{{"wrong", invented_protein(400, 20, 9)}}, {{"right", structure.search}}});
  expect_solved(placement, structure.truth, 1);
  ASSERT_EQ(placement.attempts.size(), 2);
  EXPECT_LT(placement.attempts[0].tfz, kClearTfz);
  EXPECT_EQ(placement.solution.copies.at(0).name, "right");
}

class TwoParts : public testing::Test {
 protected:
  Model crystal_with(const Model& other, const Vec3& shift) const {
    Model all = first;
    all.append(other.moved({Mat3::identity(), first.centre() + shift}));
    return all;
  }

  const Model large = invented_protein(500, 20, 3), small = invented_protein(250, 20, 4);
  const Model first = [&] {
    Model model = large.moved({Random(1).orientation(), {15, 10, 12}});
    model.cell = Cell{72, 40, 42, 90, 97, 90};
    model.group = group("P21");
    return model;
  }();
};

TEST_F(TwoParts, AComplexIsPlacedWholeOrBesideAFixedPart) {
  const Model truth = crystal_with(small.moved({Random(2).orientation(), {}}), {30, 3, -2});
  const MergedData data = data_of(truth, 2.5);
  expect_solved(search(data, {{{"small", small}, {"large", large}}}), truth, 2);
  const ModelPlacement beside = search(data, {{{"small", small}}, {}, first});
  expect_solved(beside, truth, 1);
  EXPECT_LT((beside.solution.model.atoms[0].position - first.atoms[0].position).length(), 0.3);
}

TEST_F(TwoParts, CopiesThatDifferByAShiftAreFoundTogether) {
  const Model truth = crystal_with(
      large.moved({rotation({0.03, 0, 0.02}) * Random(1).orientation(), {}}), {35, 7, 1});
  const ModelPlacement placement = search(data_of(truth, 2.5), {{{"large", large}}});
  expect_solved(placement, truth, 2);
  EXPECT_TRUE(placement.tncs);
}

TEST_F(TwoParts, ABentChainIsCutPlacedAndJoinedAgain) {
  // The second domain starts where the first ends, and points away from it.
  const auto protein = [](const Model& m) {
    return m.only(
        [&](size_t a) { return m.residue_of(m.atoms[a]).kind == Residue::Kind::polymer; });
  };
  Model chain = protein(first), second = protein(invented_protein(450, 20, 4));
  const Vec3 hinge = chain.atoms.back().position, out = (hinge - chain.centre()).unit();
  second = second.moved({Mat3::identity(), hinge + out * 16 - second.centre()});
  const size_t cut = chain.residues.size();
  for (size_t r = 0; r < second.residues.size(); ++r) {
    chain.add_residue("A", second.residues[r].name, Residue::Kind::polymer, second.atoms_of(r));
  }
  chain.cell = Cell{80, 62, 66, 90, 97, 90};
  const auto domains = domains_of(chain);
  ASSERT_EQ(domains.size(), 2);
  EXPECT_NEAR(domains[1].front(), cut, 3);

  Model bent_chain = chain;
  const Mat3 turn = rotation(out, radians(35));
  for (Atom& atom : bent_chain.atoms) {
    if (atom.residue >= cut) atom.move({turn, hinge - turn * hinge});
  }
  bent_chain.cell.reset();
  const ModelPlacement placement = search(data_of(chain, 3), {{{"bent", bent_chain}}});
  EXPECT_GT(amplitude_correlation(placement.solution.model, chain), 0.9);
  const std::vector<Residue>& residues = placement.solution.model.residues;
  ASSERT_EQ(residues.size(), chain.residues.size());
  EXPECT_EQ(residues.back().label(), chain.residues.back().label());
}

TEST_F(TwoParts, ChainsThatRunIntoEachOtherAreClashes) {
  const UnitCell roomy({200, 200, 200});
  EXPECT_TRUE(packing_of(crystal_with(small, {60, 0, 0}), roomy).clashes.empty());
  EXPECT_GT(packing_of(crystal_with(small, {8, 0, 0}), roomy).clashes.size(), 20);
}

TEST(Ensemble, HomologuesAreLaidOnEachOtherAndOtherFoldsAreNot) {
  const Model reference = invented_protein(700, 20, 3);
  const Model homologue = bent(reference, 1, 2);
  const auto laid = superposed(homologue.moved({Random(5).orientation(), {9, -30, 4}}), reference);
  const Vec3 found =
      laid.value_or(reference.moved({Mat3::identity(), {9, 9, 9}})).atoms[100].position;
  EXPECT_LT((found - homologue.atoms[100].position).length(), 1);
  EXPECT_FALSE(superposed(invented_protein(700, 20, 8), reference));
}

TEST(Ensemble, ItsMeanScoresHigherThanItsFirstMember) {
  const SimulatedStructure structure = make_structure("P212121", {500});
  SearchModel model{"nmr", bent(structure.search, 1.1, 10), 0.5};
  const MergedData data = measure(structure);
  const double alone = search(data, {{model}}).solution.llg;
  for (uint64_t seed = 11; seed < 17; ++seed) {
    model.ensemble.push_back(bent(structure.search, 1.1, seed));
  }
  const MrSolution together = search(data, {{model}}).solution;
  EXPECT_GT(together.llg, 1.2 * alone);
  EXPECT_GT(together.candidates.at(0).copy.translation_z, 8);
}

TEST(SearchModel, ConfidencesBecomeBFactorsAndBFactorsStay) {
  Model crystal = invented_protein(800, 60, 1), predicted = crystal;
  EXPECT_FALSE(convert_plddt(crystal, true));
  for (Atom& atom : predicted.atoms) atom.b_iso = atom.residue < 10 ? 45 : 100 - atom.b_iso / 8;
  ASSERT_TRUE(convert_plddt(predicted, true));
  EXPECT_EQ(predicted.residues.size(), crystal.residues.size() - 10);
  Correlation cc;
  for (size_t a = 1; a <= predicted.atoms.size(); ++a) {
    cc.add(predicted.atoms.end()[-a].b_iso, crystal.atoms.end()[-a].b_iso);
  }
  EXPECT_GT(cc.value(), 0.95);
}

}  // namespace
}  // namespace harker::test
