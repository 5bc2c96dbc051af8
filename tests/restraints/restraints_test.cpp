// Dictionaries, topology and geometric restraints.
#include <gtest/gtest.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/models/model_file.h"
#include "harker/formats/models/monomer_file.h"
#include "harker/restraints/conformers.h"
#include "harker/restraints/geometry.h"
#include "harker/restraints/geometry_check.h"
#include "harker/restraints/ncs.h"
#include "harker/restraints/ramachandran.h"
#include "harker/restraints/stereochemistry.h"
#include "harker/simulate/invented_protein.h"
#include "support/files.h"
#include "support/models.h"
#include "support/structures.h"

namespace harker::test {
namespace {

UnitCell crystal_of(const Model& model) {
  return UnitCell(model.cell.value_or(Cell{200, 200, 200}), model.group.value_or(SpaceGroup()));
}

Topology standard_topology(const Model& model) {
  return topology_of(model, crystal_of(model), standard_monomers(), model.positions());
}

TEST(Geometry, PlacedAtomsHaveTheirInternalCoordinates) {
  const Vec3 a{1, 0.2, -1}, b{0.3, 0.1, 0}, c{0.5, 1.4, 0.2};
  const Vec3 d = placed_after(a, b, c, 1.5, radians(109), radians(-70));
  EXPECT_NEAR(distance_of(c, d).value, 1.5, 1e-12);
  EXPECT_NEAR(degrees(angle_of(b, c, d).value), 109, 1e-9);
  EXPECT_NEAR(degrees(torsion_of(a, b, c, d).value), -70, 1e-9);
  // Seen along the bond, a clockwise turn is positive.
  EXPECT_NEAR(degrees(torsion_of({1, 0, 0}, {}, {0, 0, 1}, {0, 1, 1}).value), 90, 1e-9);
}

TEST(Stereochemistry, TheGradientIsThatOfFiniteDifferences) {
  Model model = shaken(standard_protein("P21", 200), 0.3);
  model.append(shaken(model, 0.1).moved({rotation({0, 1, 0}), {9, 3, 2}}));
  const UnitCell crystal = crystal_of(model);
  const Topology topology = standard_topology(model);
  const auto hydrogens = riding_hydrogens(model.atoms, topology, Probe::x_ray);
  const Stereochemistry all{&topology,
                            repulsions_of(model.atoms, hydrogens, topology, crystal, 0.5),
                            ncs_restraints(model, topology)};
  ASSERT_FALSE(all.soft.empty() || topology.held.empty() || topology.planes.empty());
  const std::vector<Vec3> x = model.positions();
  std::vector<Vec3> gradient(x.size()), unused(x.size());
  all.loss(x, gradient, 1);
  for (const size_t a : spread_indices(x.size(), 60)) {
    const Vec3 step = Random(a).normal_vector() * 1e-6;
    std::vector<Vec3> ahead = x, behind = x;
    ahead[a] += step;
    behind[a] += -step;
    const double change = (all.loss(ahead, unused, 1) - all.loss(behind, unused, 1)) / 2;
    EXPECT_NEAR(change, gradient[a].dot(step), 1e-4 * gradient[a].length() * step.length());
  }
}

TEST(Stereochemistry, ARigidMotionChangesNoResidual) {
  const Model model = shaken(standard_protein("P1", 150), 0.02);
  const Topology topology = standard_topology(model);
  const std::vector<Vec3> x = model.positions();
  const SparseRows<Vec3> rows = Stereochemistry{&topology}.jacobian(x);
  std::vector<Vec3> turn(x.size()), noise(x.size()), product(x.size());
  for (size_t a = 0; a < x.size(); ++a) {
    turn[a] = Vec3{0.1, -0.05, 0.02}.cross(x[a]) + Vec3{1, 0, 0};
    noise[a] = Random(a).normal_vector();
  }
  EXPECT_LT(rows.add_product(turn, 1, product), 1e-6 * rows.add_product(noise, 1, product));
}

TEST(StandardMonomers, EachCanBeBuiltWithoutStrain) {
  for (const auto& [name, monomer] : standard_monomers()) {
    if (monomer.bonds.empty()) continue;
    const auto conformers = ideal_conformers(monomer);
    ASSERT_FALSE(conformers.empty()) << name;
    Model model;
    model.add_residue("A", name, Residue::Kind::polymer, monomer_atoms(monomer, conformers[0]));
    const GeometryDeviations off = deviations_of(conformers[0], standard_topology(model));
    EXPECT_LT(off.bonds, 0.004) << name;
    EXPECT_LT(off.angles, 1) << name;
  }
}

TEST(StandardMonomers, DepositedProteinAndDnaAreNearTheirTargets) {
  for (const char* file :
       {"structures/1g8a/model.pdb.gz", "structures/1pfe_model_only/model.cif.gz"}) {
    SKIP_WITHOUT(reference_data(file));
    const Model given = read_model(reference_data(file)).model;
    const Model model = given.only([&](size_t a) {
      return !given.atoms[a].is_hydrogen() &&
             standard_monomers().contains(given.residue_of(given.atoms[a]).name);
    });
    const GeometryCheck check = check_geometry(model, standard_topology(model), crystal_of(model));
    EXPECT_LT(check.deviations.bonds, 0.025) << file;
    EXPECT_LT(check.deviations.angles, 3) << file;
    EXPECT_EQ(check.inverted_centres, 0) << file;
  }
}

TEST(Hydrogens, RideWhereAnotherProgramPutThem) {
  const fs::path file = reference_data("structures/hewl/model.pdb.gz");
  SKIP_WITHOUT(file);
  const Model given = read_model(file).model;
  const Model heavy = given.only([&](size_t a) { return !given.atoms[a].is_hydrogen(); });
  std::vector<double> gaps;
  for (const RidingHydrogen& h :
       riding_hydrogens(heavy.atoms, standard_topology(heavy), Probe::x_ray)) {
    const Vec3 place = heavy.atoms[h.parent].position + h.offset;
    double& gap = gaps.emplace_back(HUGE_VAL);
    for (const Atom& atom : given.atoms) gap = std::min(gap, (atom.position - place).length());
  }
  EXPECT_GT(gaps.size(), 900);
  EXPECT_LT(quantile(gaps, 0.9), 0.1);
}

TEST(Topology, AlternativesAreRestrainedApartAndDisulphidesAreFound) {
  const Monomer& cysteine = standard_monomers().at("CYS");
  const std::vector<Atom> atoms = monomer_atoms(cysteine, ideal_conformers(cysteine).at(0));
  const Vec3 sulphur = atoms[cysteine.find("SG")].position;
  const Vec3 middle = sulphur + (sulphur - atoms[cysteine.find("CB")].position).unit();
  Model model;
  model.add_residue("A", "CYS", Residue::Kind::polymer, atoms);
  const size_t bonds = standard_topology(model).bonds.size();
  const Mat3 over = rotation(perpendicular(middle - sulphur), kPi);
  model.append(model.moved({over, middle - over * middle}));
  model.atoms.push_back(model.atoms.back());
  ASSERT_EQ(model.atoms.back().name, "SG");
  model.atoms.end()[-2].altloc = 'A';
  model.atoms.back().altloc = 'B';
  EXPECT_EQ(standard_topology(model).bonds.size(), 2 * bonds + 1);
  EXPECT_EQ(add_evident_links(model, crystal_of(model), standard_monomers()), 1);
  EXPECT_EQ(standard_topology(model).bonds.size(), 2 * bonds + 3);
  // Radiation has broken the second conformer's bond.
  model.atoms.back().position += (middle - sulphur) * 1.4;
  EXPECT_EQ(standard_topology(model).bonds.size(), 2 * bonds + 2);
}

TEST(Topology, ADictionaryOfAnotherCompoundIsKnown) {
  Monomer leucine = standard_monomers().at("LEU");
  Model model;
  model.add_residue("A", "LEU", Residue::Kind::ligand,
                    monomer_atoms(leucine, ideal_conformers(leucine).at(0)));
  EXPECT_FALSE(contradiction(model, leucine));
  std::swap(leucine.atoms[leucine.find("CB")].name, leucine.atoms[leucine.find("CD1")].name);
  EXPECT_NE(contradiction(model, leucine).value_or("").find("CA to CD1"), std::string::npos);
}

TEST(Ramachandran, HelicesAreFavouredAndGlycineHasMoreRoom) {
  using enum RamachandranRegion;
  EXPECT_EQ(ramachandran_region("ALA", "ALA", false, -62, -43), favoured);
  EXPECT_EQ(ramachandran_region("VAL", "ALA", false, -120, 130), favoured);
  EXPECT_EQ(ramachandran_region("ALA", "ALA", false, 100, 170), outlier);
  EXPECT_EQ(ramachandran_region("GLY", "ALA", false, 100, 180), favoured);
  EXPECT_EQ(ramachandran_region("PRO", "ALA", false, -130, 130), outlier);
}

TEST(Dictionary, FaultsAreNamed) {
  const TempFolder folder;
  const auto read_with = [&](const std::string& old, const std::string& now) {
    std::string text = invented_ligand_dictionary();
    write_whole(folder / "own.cif", text.replace(text.find(old), old.size(), now));
    return read_monomers(folder / "own.cif");
  };
  EXPECT_EQ(read_with("LIG", "LIG").monomers.at(0).planes.at(0).atoms.size(), 9);
  EXPECT_FAULT(read_with("LIG C1 C2 aro", "LIG C1 C9 aro"), InputError,
               "'C9' is not among its atoms");
  EXPECT_FAULT(read_with("1.39", "13.9"), InputError, "value_dist must be a number from 0.5 to 4");
  EXPECT_FAULT(read_with("LIG C1 C\n", "LIG C1 Qq\n"), InputError, "'Qq' is no element");
  EXPECT_FAULT(read_with(".value_dist\n", ".other\n"), InputError, "it has no value_dist");
}

TEST(Dictionary, ACentreWithTwoLikeBranchesHasNoHand) {
  const Monomer &valine = standard_monomers().at("VAL"), &threonine = standard_monomers().at("THR");
  EXPECT_TRUE(valine.is_prochiral(valine.find("CB")));
  EXPECT_FALSE(valine.is_prochiral(valine.find("CA")));
  EXPECT_FALSE(threonine.is_prochiral(threonine.find("CB")));
}

TEST(WrittenModels, KeepSequencesAndLinks) {
  Model model = standard_protein("P21", 200);
  std::vector<std::string>& sequence = model.sequences["A"] = {"MET", "HIS", "HIS"};
  for (const Residue& r : model.residues) {
    if (r.kind == Residue::Kind::polymer) sequence.push_back(r.name);
  }
  model.links.push_back(
      {Link::Kind::covalent,
       {model.address_of(model.atoms[3]), model.address_of(model.atoms_of(1)[1])}});
  model.append(model.moved({Mat3::identity(), {3, 20, 0}}));
  const TempFolder folder;
  write_mmcif(folder / "a.cif", model);
  write_pdb(folder / "a.pdb", model);
  for (const char* name : {"a.cif", "a.pdb"}) {
    const Model again = read_model(folder / name).model;
    EXPECT_EQ(again.sequences, model.sequences) << name;
    ASSERT_EQ(again.links.size(), 2) << name;
    EXPECT_TRUE(again.links[1].atoms == model.links[1].atoms) << name;
    EXPECT_EQ(again.links[1].atoms[0].chain, "B");
  }
}

}  // namespace
}  // namespace harker::test
