// Waters, rotamers, peptide flips and ligands, on planted structures.
#include <gtest/gtest.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/models/monomer_file.h"
#include "harker/model/crystal_atoms.h"
#include "harker/pipeline/finish_warnings.h"
#include "harker/rebuild/finish.h"
#include "harker/rebuild/further_poses.h"
#include "harker/rebuild/ligand_search.h"
#include "harker/restraints/geometry.h"
#include "harker/simulate/invented_protein.h"
#include "support/files.h"
#include "support/structures.h"

namespace harker::test {
namespace {

class Rebuilding : public testing::Test {
 protected:
  // The data have errors of a tenth in intensity, so that the maps have noise.
  static FinishedModel finished(const Model& start, const Model& crystal_model,
                                const FinishRequest& request = {}) {
    MergedData data = data_of(crystal_model, 1.9);
    Random random(4);
    for (MergedReflection& r : data.reflections) {
      r.intensity.sigma = 100 + 0.1 * r.intensity.value;
      r.intensity.value += r.intensity.sigma * random.normal();
    }
    add_amplitudes(data);
    return finish_model(start, Observed::of(data), {.has_intensities = true}, request);
  }

  // Adds waters at hydrogen-bonding distance from carbonyl oxygens, where there is room.
  Model with_waters(Model model, size_t count, uint64_t seed) const {
    Random random(seed);
    for (const size_t before = model.atoms.size(); model.atoms.size() < before + count;) {
      const Atom& partner = model.atoms[random.bits() % before];
      const Vec3 place = partner.position + random.normal_vector().unit() * 2.85;
      const auto other =
          CrystalAtoms(model.positions(), crystal).nearest(place, 3.4, [&](uint32_t a) {
            return &model.atoms[a] != &partner;
          });
      if (partner.name != "O" || other) continue;
      model.add_residue(
          "A", "HOH", Residue::Kind::water,
          std::array{Atom{.position = place, .element = kOxygen, .b_iso = 30, .name = "O"}});
    }
    return model;
  }

  static Model part(const Model& model, Residue::Kind kind, bool is_kept = true) {
    return model.only(
        [&](size_t a) { return (model.residue_of(model.atoms[a]).kind == kind) == is_kept; });
  }

  // The greatest distance from one of the true atoms to the nearest found one.
  double worst_gap(const Model& expected, const Model& found) const {
    double worst = 0;
    for (const Atom& atom : expected.atoms) {
      worst = std::max(worst, gap_between(std::array{atom.position}, found.positions(), crystal));
    }
    return worst;
  }

  static FinishRequest seeking_ligand() {
    const TempFolder folder;
    write_whole(folder / "ligand.cif", invented_ligand_dictionary());
    FinishRequest request{.ligands = {"LIG"}};
    request.library["LIG"] = read_monomers(folder / "ligand.cif").monomers.at(0);
    return request;
  }

  const Model bound = standard_protein("P212121", 250),
              apo = part(bound, Residue::Kind::ligand, false);
  const UnitCell crystal{bound.cell.value_or(Cell()), bound.group.value_or(SpaceGroup())};
};

TEST_F(Rebuilding, TrueWatersComeAndFalseOnesGo) {
  const Model truth = with_waters(apo, 12, 1);
  const Model found =
      part(finished(shaken(with_waters(apo, 4, 2), 0.1), truth).model, Residue::Kind::water);
  const Model expected = part(truth, Residue::Kind::water);
  EXPECT_LT(worst_gap(expected, found), 0.3);
  EXPECT_LE(found.atoms.size(), expected.atoms.size() + 3);
}

TEST_F(Rebuilding, AWrongRotamerAndAFlippedPeptideAreMended) {
  Model start = apo;
  const auto turn = [&](const std::vector<uint32_t>& atoms, const Vec3& from, const Vec3& to,
                        double angle) {
    const Mat3 matrix = rotation((to - from).unit(), radians(angle));
    for (const uint32_t a : atoms) start.atoms[a].move({matrix, from - matrix * from});
  };
  const auto gamma =
      static_cast<uint32_t>(std::ranges::find(apo.atoms, "OG", &Atom::name) - apo.atoms.begin());
  turn({gamma}, apo.atoms[gamma - 1].position, apo.atoms[gamma - 4].position, 120);
  const auto peptide =
      topology_of(apo, crystal, standard_monomers(), apo.positions()).peptides.at(20);
  turn({peptide.c, peptide.o, peptide.n}, apo.atoms[peptide.first_ca].position,
       apo.atoms[peptide.second_ca].position, 180);
  const auto gaps = [&](const Model& model) {
    return std::array{(model.atoms[gamma].position - apo.atoms[gamma].position).length(),
                      (model.atoms[peptide.o].position - apo.atoms[peptide.o].position).length()};
  };
  const FinishedModel result = finished(start, apo);
  EXPECT_LT(std::ranges::max(gaps(result.model)), 0.3);
  EXPECT_FALSE(result.summary.flips.empty());
  EXPECT_GT(std::ranges::max(gaps(finished(start, apo, {.rebuilds = false}).model)), 1.5);
}

TEST_F(Rebuilding, AHalfOccupiedFragmentReplacesTheWatersInItsPlace) {
  Model truth = bound, start = apo;
  for (Atom& atom : truth.atoms) {
    if (truth.residue_of(atom).kind == Residue::Kind::ligand) atom.occupancy = 0.5;
  }
  for (const int back : {1, 2, 3}) {
    start.add_residue(
        "A", "HOH", Residue::Kind::water,
        std::array{
            Atom{.position = bound.atoms.end()[-back].position, .element = kOxygen, .name = "O"}});
  }
  const FinishedModel result = finished(start, with_waters(truth, 10, 1), seeking_ligand());
  const auto& poses = result.summary.ligands;
  ASSERT_EQ(std::ranges::count_if(poses, &LigandPose::is_accepted), 1);
  EXPECT_NEAR(poses[0].occupancy, 0.5, 0.15);
  const Model ligand = part(result.model, Residue::Kind::ligand);
  // The planted ligand is packed too tightly for the hydrogens about it, which push it a little.
  EXPECT_LT(worst_gap(part(bound, Residue::Kind::ligand), ligand), 0.8);
  EXPECT_GT(gap_between(ligand.positions(), part(result.model, Residue::Kind::water).positions(),
                        crystal),
            2);
}

TEST_F(Rebuilding, ADoubtfulPoseStaysOnlyBesideItsEqualsOrInTheSameSite) {
  // Two chains, far apart in a large cell.
  const UnitCell roomy{Cell{200, 200, 200, 90, 90, 90}, SpaceGroup()};
  const Vec3 to_second{100, 0, 0}, to_elsewhere{0, 100, 0};
  const auto moved = [](std::span<const Atom> atoms, const Vec3& shift) {
    std::vector<Atom> copy(atoms.begin(), atoms.end());
    for (Atom& atom : copy) atom.position += shift;
    return copy;
  };
  Model dimer = apo;
  for (size_t r = 0; r < apo.residues.size(); ++r) {
    const Residue& residue = apo.residues[r];
    dimer.add_residue("B", residue.name, residue.kind, moved(apo.atoms_of(r), to_second));
    dimer.residues.back().number = residue.number + 1000;
  }
  const auto is_kept = [&](double cc, const Vec3& shift) {
    const Model ligand = part(bound, Residue::Kind::ligand);
    std::vector<LigandPose> poses{
        {.is_accepted = true, .real_space_cc = cc, .atoms = moved(ligand.atoms, shift)},
        {.is_accepted = true, .real_space_cc = 0.79, .atoms = ligand.atoms}};
    reject_doubtful_further_poses(poses, dimer, roomy);
    EXPECT_EQ(poses[0].reason.empty(), poses[0].is_accepted);
    return std::array{poses[0].is_accepted, poses[1].is_accepted};
  };
  EXPECT_EQ(is_kept(0.7, to_elsewhere), (std::array{false, true}));
  EXPECT_EQ(is_kept(0.7, to_second), (std::array{true, true}));
  EXPECT_EQ(is_kept(0.7, {1, 0, 0}), (std::array{false, true}));
  EXPECT_EQ(is_kept(0.77, to_elsewhere), (std::array{true, true}));
  EXPECT_EQ(is_kept(0.9, to_elsewhere), (std::array{true, false}));
}

TEST(LigandWarnings, OnlyADoubtfulPoseThatWasBuiltGetsOne) {
  const auto warnings_at = [](double cc, bool is_accepted) {
    FinishedModel result;
    result.summary.ligands = {{.name = "LIG", .is_accepted = true, .real_space_cc = 0.9},
                              {.name = "LIG", .is_accepted = is_accepted, .real_space_cc = cc}};
    Log log;
    log_finishing(result, log);
    Report report;
    log.add_to(report);
    return std::ranges::count(report.warnings, "ligand_doubtful", &Warning::code);
  };
  EXPECT_EQ(warnings_at(0.75, true), 1);
  EXPECT_EQ(warnings_at(0.85, true), 0);
  EXPECT_EQ(warnings_at(0.75, false), 0);
}

TEST_F(Rebuilding, NoLigandIsBuiltIntoWaters) {
  const FinishedModel result = finished(apo, with_waters(apo, 30, 1), seeking_ligand());
  EXPECT_FALSE(result.summary.ligands.at(0).reason.empty());
  EXPECT_TRUE(part(result.model, Residue::Kind::ligand).atoms.empty());
}

}  // namespace
}  // namespace harker::test
