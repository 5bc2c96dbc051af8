// Restrained refinement, against finite differences and planted values.
#include <gtest/gtest.h>

#include "harker/model_refine/refiner.h"
#include "support/models.h"
#include "support/structures.h"

namespace harker::test {
namespace {

constexpr TargetOptions kOnIntensities{.has_intensities = true};

MergedData twinned(MergedData data, double fraction) {
  std::map<Miller, double> alone;
  for (const MergedReflection& r : data.reflections) alone[r.hkl] = r.intensity.value;
  for (MergedReflection& r : data.reflections) {
    const Miller mate = data.group.to_asu({r.hkl.k, r.hkl.h, -r.hkl.l}).hkl;
    r.intensity.value = std::lerp(alone[r.hkl], alone[mate], fraction);
    r.intensity.sigma = 10 + 0.02 * r.intensity.value;
  }
  add_amplitudes(data);
  return data;
}

// The first CB gets a second conformation.
Model with_disorder(Model model, double occupancy) {
  const auto beta = std::ranges::find(model.atoms, "CB", &Atom::name);
  Atom second = *beta;
  second.position += {0.9, 0.5, 0};
  std::tie(beta->altloc, beta->occupancy) = std::pair('A', occupancy);
  std::tie(second.altloc, second.occupancy) = std::pair('B', 1 - occupancy);
  model.atoms.insert(beta + 1, second);
  return model;
}

Refiner refined(const Model& start, const MergedData& data, int cycles,
                const TargetOptions& options = kOnIntensities) {
  Refiner refiner(start, Observed::of(data), options, standard_monomers());
  for (int cycle = 0; cycle < cycles; ++cycle) {
    if (cycle == 2) refiner.choose_adp_model();
    refiner.cycle(8);
  }
  return refiner;
}

double rms_distance(const Model& a, const Model& b) {
  double sum = 0;
  for (size_t i = 0; i < a.atoms.size(); ++i) {
    sum += (a.atoms[i].position - b.atoms[i].position).length_squared();
  }
  return std::sqrt(sum / static_cast<double>(a.atoms.size()));
}

// The data come from the atoms with their riding hydrogens, as real data do.
MergedData hydrogenated_data(Model model, double d_min) {
  const UnitCell crystal(model.cell.value_or(Cell()), model.group.value_or(SpaceGroup()));
  const Topology topology = topology_of(model, crystal, standard_monomers(), model.positions());
  model.atoms = with_hydrogens(model.atoms, riding_hydrogens(model.atoms, topology, Probe::x_ray));
  return data_of(model, d_min);
}

TEST(CycleFunction, TheGradientIsThatOfFiniteDifferences) {
  const Model truth = standard_protein("P4", 200);
  const Observed observed = Observed::of(twinned(data_of(truth, 2), 0.3));
  for (const AdpModel adp_model : {AdpModel::isotropic, AdpModel::tls, AdpModel::anisotropic}) {
    Model model = with_disorder(shaken(truth, 0.1), 0.6);
    model.add_residue(
        "A", "HOH", Residue::Kind::water,
        std::array{Atom{.position = {0, 0, 3}, .element = kOxygen, .occupancy = 0.2, .name = "O"}});
    const Topology topology =
        topology_of(model, observed.crystal, standard_monomers(), model.positions());
    const auto hydrogens = riding_hydrogens(model.atoms, topology, Probe::x_ray);
    RefinementTarget target(observed, {.wavelength = 2, .has_intensities = true});
    target.settle(with_hydrogens(model.atoms, hydrogens));
    ASSERT_TRUE(target.twin().is_active());
    const auto tls = adp_model == AdpModel::tls ? TlsGroup::of(model) : std::vector<TlsGroup>();
    CycleFunction function(model, topology, hydrogens, tls, target, {adp_model, 0.01});
    std::vector<double> x = function.start(), gradient(x.size()), unused(x.size());
    const size_t positions = 3 * model.atoms.size(), occupancies = x.size() - 3;
    Random random(3);
    for (size_t i = positions; i < occupancies; ++i) x[i] += random.normal();
    function.evaluate(x, gradient);
    // Each kind of parameter is moved down its own gradient, far enough to rise above rounding.
    const size_t last_adps = occupancies - (tls.empty() ? 30 : TlsGroup::kParameters);
    for (const auto& [first, end, step] : {std::tuple{size_t{0}, positions, 0.02},
                                           {positions, last_adps, 1.0},
                                           {last_adps, occupancies, 0.5},
                                           {occupancies, x.size(), 0.1}}) {
      const double norm = std::sqrt(
          std::inner_product(&gradient[first], gradient.data() + end, &gradient[first], 0.0));
      std::vector<double> ahead = x, behind = x;
      for (size_t i = first; i < end; ++i) {
        ahead[i] += step * gradient[i] / norm;
        behind[i] -= step * gradient[i] / norm;
      }
      const double slope =
          (function.evaluate(ahead, unused) - function.evaluate(behind, unused)) / (2 * step);
      EXPECT_NEAR(slope, norm, 0.02 * norm)
          << kAdpModelNames[static_cast<size_t>(adp_model)] << first;
    }
  }
}

TEST(Refiner, AShakenModelReturnsToTheTruth) {
  const Model truth = standard_protein("P212121", 250);
  Refiner refiner = refined(shaken(truth, 0.35), hydrogenated_data(truth, 1.9), 6);
  EXPECT_LT(rms_distance(refiner.model(), truth), 0.08);
  EXPECT_LT(refiner.target().agreement().overall.r_free, 0.06);
  EXPECT_FALSE(refiner.target().twin().is_active());
}

TEST(Refiner, FreeReflectionsTakePartInNoFit) {
  const Model truth = standard_protein("P4", 200);
  MergedData data = twinned(data_of(truth, 2.2), 0.3);
  const Model first = refined(shaken(truth, 0.2), data, 3).model();
  for (MergedReflection& r : data.reflections) {
    if (r.free_flag != 0) continue;
    r.intensity.value *= 3;
    r.amplitude.value *= std::numbers::sqrt3;
  }
  EXPECT_EQ(rms_distance(refined(shaken(truth, 0.2), data, 3).model(), first), 0);
}

TEST(Refiner, FindsATwinsFraction) {
  const Model truth = standard_protein("P4", 250);
  for (const double fraction : {0.2, 0.5}) {
    Refiner refiner =
        refined(shaken(truth, 0.2), twinned(hydrogenated_data(truth, 2), fraction), 6);
    EXPECT_NEAR(refiner.target().twin().domains().at(1).fraction, fraction, 0.02);
    EXPECT_LT(refiner.target().agreement().overall.r_free, 0.06);
  }
}

TEST(Refiner, FindsOccupanciesAndKeepsAnAtomOnItsAxis) {
  Model truth = standard_protein("P2", 200);
  for (Atom& atom : truth.atoms) {
    if (truth.residue_of(atom).name == "LIG") atom.occupancy = 0.5;
  }
  Model start = shaken(truth, 0.05);
  for (Atom& atom : start.atoms) atom.occupancy = atom.occupancy < 1 ? 0.8 : 1;
  start.add_residue("A", "HOH", Residue::Kind::water,
                    std::array{Atom{.position = {0.1, 3, 0.1}, .element = kOxygen, .name = "O"}});
  const Model model = refined(start, hydrogenated_data(truth, 1.7), 8).model();
  EXPECT_NEAR(model.atoms.end()[-2].occupancy, 0.5, 0.06);
  EXPECT_LE(model.atoms.back().occupancy, 0.5);
  EXPECT_NEAR(std::hypot(model.atoms.back().position.x, model.atoms.back().position.z), 0, 1e-6);
}

TEST(Refiner, KeepsOccupanciesThatDifferWithinALigand) {
  Model truth = standard_protein("P2", 200);
  ASSERT_EQ(truth.residue_of(truth.atoms.back()).name, "LIG");
  truth.atoms.back().occupancy = 0.3;
  const Model model = refined(truth, hydrogenated_data(truth, 2.2), 2).model();
  EXPECT_EQ(model.atoms.back().occupancy, 0.3);
  EXPECT_EQ(model.atoms.end()[-2].occupancy, 1);
}

TEST(Refiner, FindsAnisotropyByTlsOrAtomByAtom) {
  Model truth = standard_protein("P1", 300);
  TlsGroup motion = TlsGroup::of(truth).at(0);
  for (size_t p = 5; p < motion.parameters.size(); ++p) {
    motion.parameters[p] = 1.5 * Random(p).normal();
  }
  for (Atom& atom : truth.atoms) {
    atom.anisotropy = tensor_of(deviator_of(motion.b_tensor(atom.position)));
  }
  for (const auto& [d_min, expected] :
       {std::pair{2.0, AdpModel::tls}, {1.2, AdpModel::anisotropic}}) {
    const Refiner refiner = refined(shaken(truth, 0.1), hydrogenated_data(truth, d_min), 8);
    EXPECT_EQ(refiner.options().adp_model, expected);
    // The scale takes the mean anisotropy, so the differences between atoms are compared.
    Correlation cc;
    for (size_t a = 0; a < 100; ++a) {
      const auto change = [&](const Model& m) {
        return deviator_of(m.atoms[a].anisotropy.value_or(Mat3()) -
                           m.atoms[a + 100].anisotropy.value_or(Mat3()));
      };
      for (size_t i = 0; i < 5; ++i) cc.add(change(truth)[i], change(refiner.model())[i]);
    }
    EXPECT_GT(cc.value(), 0.85) << d_min;
  }
}

TEST(RefinementTarget, DispersionIsThatOfADirectSum) {
  constexpr int kSelenium = 34;
  constexpr double kWavelength = 0.975;
  Model model = standard_protein("P21", 100);
  for (size_t a = 4; a < 60; a += 10) model.atoms[a].element = kSelenium;
  MergedData data = data_of(model, 2.5);
  const UnitCell crystal(data.cell, data.group);
  const auto [real, imaginary] = dispersion_of(kSelenium, kWavelength);
  EXPECT_NEAR(imaginary, 3.8, 0.2);
  const Model heavy = model.only([&](size_t a) { return model.atoms[a].element == kSelenium; });
  for (MergedReflection& r : data.reflections) {
    const Complex unit = direct_factor(heavy.atoms, crystal, r.hkl) /
                         xray_form_factor(kSelenium).at(crystal.reciprocal(r.hkl).length_squared());
    r.intensity.value = std::norm(direct_factor(model.atoms, crystal, r.hkl) + real * unit) +
                        std::norm(imaginary * unit);
  }
  add_amplitudes(data);
  const auto r_with = [&](double wavelength) {
    RefinementTarget target(Observed::of(data),
                            {.wavelength = wavelength, .has_intensities = true});
    for (int n = 0; n < 3; ++n) target.settle(model.atoms);
    return target.agreement().overall.r_work;
  };
  EXPECT_LT(r_with(kWavelength), r_with(0) / 3);
}

}  // namespace
}  // namespace harker::test
