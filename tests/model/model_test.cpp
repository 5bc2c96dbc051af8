// A model against data: scaling, refinement, maps and what is read from them.
#include <gtest/gtest.h>

#include "harker/model/anisotropy.h"
#include "harker/model/atom_pairs.h"
#include "harker/model/in_place.h"
#include "harker/model/refine_atoms.h"
#include "harker/model/rigid_body.h"
#include "harker/model/shape_restraints.h"
#include "harker/model/twinning.h"
#include "harker/model/validation.h"
#include "harker/simulate/invented_protein.h"
#include "support/models.h"
#include "support/structures.h"

namespace harker::test {
namespace {

Validated validated(const Model& model, const ModelFit& fit) {
  return validate_model(model, fit.observed(), map_coefficients(fit));
}

double distance_between(const Model& a, const Model& b) {
  double sum = 0;
  for (size_t i = 0; i < a.atoms.size(); ++i) {
    sum += (a.atoms[i].position - b.atoms[i].position).length_squared();
  }
  return std::sqrt(sum / static_cast<double>(a.atoms.size()));
}

Model without_ligand(const Model& model) {
  return model.only([&](size_t a) { return model.residue_of(model.atoms[a]).name != "LIG"; });
}

class ModelInCrystal : public testing::Test {
 protected:
  static ModelFit settled(const MergedData& data, const Model& model) {
    ModelFit fit(Observed::of(data), {}, ModelFit::Solvent::flat);
    fit.settle(model.atoms);
    return fit;
  }

  const SimulatedStructure structure = make_structure("P212121", {400}, 2);
  const Model& truth = structure.truth;
  const UnitCell crystal{structure.exact.cell, structure.exact.group};
  MergedData data = measure(structure);
};

TEST(Rice, IsADistributionWithTheSlopesThatItStates) {
  for (const bool centric : {false, true}) {
    double total = 0;
    for (int n = 0; n < 8000; ++n) {
      const double e = (n + 0.5) * 1e-3;
      const double wilson =
          centric ? std::sqrt(2 / kPi) * std::exp(-e * e / 2) : 2 * e * std::exp(-e * e);
      total += wilson * std::exp(Rice(e, 1.2, 0.3, centric).gain) * 1e-3;
    }
    EXPECT_NEAR(total, 1, 1e-3);
    const auto gain = [&](double calculated, double variance) {
      return Rice(1.4, calculated, variance, centric).gain;
    };
    const Rice rice(1.4, 0.7, 0.5, centric);
    EXPECT_NEAR(rice.by_calculated, (gain(0.71, 0.5) - gain(0.69, 0.5)) / 0.02, 5e-3);
    EXPECT_NEAR(rice.by_variance, (gain(0.7, 0.51) - gain(0.7, 0.49)) / 0.02, 5e-3);
  }
}

TEST(ShapeRestraints, HaveTheGradientOfFiniteDifferences) {
  const ShapeRestraints restraints(invented_protein(60, 20, 1).atoms);
  Random random(1);
  std::vector<double> x = restraints.start(), gradient(x.size()), ignored(x.size());
  for (double& value : x) value += 0.1 * random.normal();
  restraints.loss(x, gradient);
  for (const size_t i : spread_indices(x.size(), 41)) {
    const auto loss_at = [&](double step) {
      std::vector<double> moved = x;
      moved[i] += step;
      return restraints.loss(moved, ignored);
    };
    EXPECT_NEAR(gradient[i], (loss_at(1e-5) - loss_at(-1e-5)) / 2e-5, 1e-3);
  }
}

TEST(ShapeRestraints, TheSolverInvertsTheirCurvature) {
  const ShapeRestraints restraints(invented_protein(300, 20, 1).atoms);
  const std::vector<double>& x = restraints.start();
  const std::vector<double> diagonal(x.size(), 50);
  Random random(1);
  std::vector<double> given(x.size());
  for (double& value : given) value = random.normal();
  std::vector<double> solution = given, moved = x, gradient(x.size());
  restraints.solver(x, diagonal)(solution);
  // Every restraint is met at the start, so the gradient after a short step is H times that step.
  constexpr double kStep = 1e-3;
  for (size_t i = 0; i < x.size(); ++i) moved[i] += kStep * solution[i];
  restraints.loss(moved, gradient);
  double error = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    error += square(gradient[i] / kStep + diagonal[i] * solution[i] - given[i]);
  }
  EXPECT_LT(std::sqrt(error / static_cast<double>(x.size())), 0.03);
}

TEST_F(ModelInCrystal, FindsThePlantedSolventAndAnisotropy) {
  for (MergedReflection& r : data.reflections) {
    const Vec3 s = crystal.reciprocal(r.hkl);
    const double factor = 3 * std::exp(-(8 * s.x * s.x - 8 * s.z * s.z + 5 * s.dot(s)) / 4);
    r.amplitude = {r.amplitude.value * factor, r.amplitude.sigma * factor};
  }
  const ModelFit fit = settled(data, truth);
  EXPECT_LT(fit.agreement().overall.r_free, 0.06);
  EXPECT_NEAR(fit.scale().k_solvent(), 0.33, 0.02);
  EXPECT_NEAR(fit.scale().b_solvent(), 50, 10);
  EXPECT_NEAR(fit.scale().anisotropy().rows[0].x, 8, 0.5);
  EXPECT_NEAR(fit.scale().anisotropy().rows[2].z, -8, 0.5);
}

TEST_F(ModelInCrystal, RigidBodiesComeBack) {
  const Mat3 matrix = rotation({0.03, -0.04, 0.02});
  const Model moved =
      truth.moved({matrix, truth.centre() + Vec3{0.7, -0.5, 0.6} - matrix * truth.centre()});
  EXPECT_LT(distance_between(refine_rigid_bodies(moved, Observed::of(data), {}), truth), 0.03);
}

TEST_F(ModelInCrystal, RefinementStraightensABentModelWithoutTheFreeReflections) {
  const Model start = bent(truth, 0.5, 2);
  const auto refined = [&](double* r_free) {
    const Model placed = refine_rigid_bodies(start, Observed::of(data), {});
    ModelFit fit = settled(data, placed);
    const double before = fit.agreement().overall.r_free;
    Model model = refine_atoms(placed, fit).model;
    *r_free = fit.agreement().overall.r_free / before;
    return model;
  };
  double ratio = 0;
  const Model first = refined(&ratio);
  EXPECT_LT(ratio, 0.6);
  EXPECT_LT(distance_between(first, truth), 0.12);

  Random random(3);
  for (MergedReflection& r : data.reflections) {
    if (r.free_flag == 0) r.amplitude.value *= random.uniform(0, 2);
  }
  EXPECT_EQ(distance_between(refined(&ratio), first), 0);
  EXPECT_GT(ratio, 0.7);
}

TEST_F(ModelInCrystal, TheFirstBlobIsTheLeftOutLigand) {
  const Model apo = without_ligand(truth);
  const Vec3 ligand = truth.only([&](size_t a) { return a >= apo.atoms.size(); }).centre();
  const Validation findings = validated(apo, settled(data, apo)).findings;
  ASSERT_FALSE(findings.blobs.empty());
  const Blob& blob = findings.blobs.front();
  EXPECT_LT((crystal.to_nearest_image(blob.position, ligand) * blob.position - ligand).length(), 2);
  EXPECT_NEAR(blob.distance, (apo.atoms[blob.atom].position - blob.position).length(), 1e-6);
  EXPECT_LT(blob.distance, 6);
  EXPECT_FALSE(findings.anomalous_peaks);
}

TEST_F(ModelInCrystal, AMisplacedResidueCorrelatesWorst) {
  Model model = truth;
  for (Atom& atom : model.atoms) atom.position.x += atom.residue == 20 ? 1.8 : 0;
  const std::vector<double> cc = validated(model, settled(data, model)).findings.correlations;
  EXPECT_EQ(std::ranges::min_element(cc) - cc.begin(), 20);
  EXPECT_GT(median(cc), 0.95);
}

TEST_F(ModelInCrystal, ThePlantedAnomalousScattererIsTheHighestPeak) {
  const size_t site = 100;
  const double scale = 0.3;
  for (MergedReflection& r : data.reflections) {
    if (data.group.is_centric(r.hkl)) continue;
    const Complex normal = direct_factor(truth.atoms, crystal, r.hkl);
    const Complex extra =
        Complex(0, scale) * direct_factor({&truth.atoms[site], 1}, crystal, r.hkl);
    r.amplitude_plus = {r.amplitude.value * std::abs(normal + extra) / std::abs(normal),
                        r.amplitude.sigma};
    r.amplitude_minus = {r.amplitude.value * std::abs(normal - extra) / std::abs(normal),
                         r.amplitude.sigma};
  }
  const auto peaks =
      validated(truth, settled(data, truth)).findings.anomalous_peaks.value_or(std::vector<Blob>());
  ASSERT_FALSE(peaks.empty());
  EXPECT_EQ(peaks.front().atom, site);
  EXPECT_GT(peaks.front().height, 15);
}

TEST_F(ModelInCrystal, MatesAreThoseOfBruteForce) {
  const std::vector<Vec3> points = truth.moved({Mat3::identity(), {3, 4, 5}}).positions();
  const Vec3 middle = crystal.fractional(points.front());
  size_t expected = 0;
  for (const Operation& op : crystal.group().operations()) {
    for (int n = 0; n < 125; ++n) {
      const std::array steps{n % 5 - 2, n / 5 % 5 - 2, n / 25 - 2};
      const Vec3 shift =
          rounded(middle - op * middle) + Vec3{1.0 * steps[0], 1.0 * steps[1], 1.0 * steps[2]};
      if (Operation{op.rotation, op.translation + shift}.is_identity()) continue;
      for (const Vec3& other : points) {
        const Vec3 image = crystal.axes() * (op * crystal.fractional(other) + shift);
        expected += std::ranges::count_if(
            points, [&](const Vec3& own) { return (own - image).length_squared() < 16; });
      }
    }
  }
  const std::vector<MatePair> pairs = mate_pairs(points, crystal, 4);
  EXPECT_GT(expected, 20);
  EXPECT_EQ(pairs.size(), expected);
  for (const MatePair& pair : pairs) {
    EXPECT_NEAR((pair.operation * points[pair.second] - points[pair.first]).length(), pair.distance,
                1e-6);
  }
}

TEST(Packing, NamesAClashAndPassesASpecialPosition) {
  const UnitCell crystal({30, 30, 30, 90, 100, 90}, group("P2"));
  Model model{{{.position = {0.6, 5, 0}, .name = "C1"},
               {.position = {0, 20, 0}, .occupancy = 0.5, .name = "C2"}},
              {{"A", "LIG", 1, ' ', Residue::Kind::ligand}}};
  const Packing packing = packing_of(model, crystal);
  ASSERT_EQ(packing.clashes.size(), 1);
  EXPECT_EQ(packing.clashes[0].atom, "A/LIG 1/C1");
  EXPECT_EQ(packing.clashes[0].operation, "-x,y,-z");
  EXPECT_NEAR(packing.clashes[0].distance, 1.2, 1e-9);
}

TEST(InPlace, FindsTheIndexingAndTheHand) {
  const SimulatedStructure structure = make_structure("P31", {300}, 3);
  MergedData data = measure(structure);
  data.group = group("P32");
  for (MergedReflection& r : data.reflections) {
    r.hkl = data.group.to_asu({r.hkl.k, r.hkl.h, -r.hkl.l}).hkl;
  }
  std::ranges::sort(data.reflections, {}, &MergedReflection::hkl);
  const Observed observed = Observed::of(data);
  const InPlace place = fit_in_place(structure.truth, observed, possible_groups(observed), {});
  EXPECT_EQ(place.group.name(), "P 31");
  EXPECT_NE(place.reindexing, BasisChange());
  const Standing standing = standing_of(place.model, observed.in_group(place.group), {});
  EXPECT_GT(standing.correlation, 0.85);
  EXPECT_GT(standing.null.z_of(standing.llg), 15);
}

TEST(Twinning, TheLTestGivesThePlantedFraction) {
  const SpaceGroup own = group("P41");
  for (const double fraction : {0.0, 0.2, 0.5}) {
    MergedData data{own, {60, 60, 70}};
    for (const Miller& hkl : own.unique_reflections(data.cell, 0, 0.25)) {
      const double intensity =
          1000 * std::lerp(wilson_intensity(own, hkl),
                           wilson_intensity(own, {hkl.k, hkl.h, -hkl.l}), fraction);
      data.reflections.push_back({.hkl = hkl, .intensity = {intensity, 10}, .free_flag = -1});
    }
    add_amplitudes(data);
    add_free_flags(data);
    const Observed observed = Observed::of(data);
    const TwinTest test = test_twinning(observed, expected_intensities(observed));
    EXPECT_NEAR(test.law_fractions.at(0), fraction, 0.02);
    // Near a perfect twin, L hardly changes with the fraction.
    if (fraction < 0.4) {
      EXPECT_NEAR(test.fraction, fraction, 0.03);
    } else {
      EXPECT_NEAR(test.mean_l, 0.375, 0.01);
    }
    EXPECT_EQ(test.warning().has_value(), fraction > 0);
    EXPECT_EQ(test.laws.size(), 1);
  }
}

}  // namespace
}  // namespace harker::test
