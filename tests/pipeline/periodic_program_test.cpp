// The commands `neighbors` and `pme` as their users see them.
#include <gtest/gtest.h>
#include <cstring>
#include <nlohmann/json.hpp>
#include <regex>

#include "harker/core/vector.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"
#include "harker/pme/pme.h"
#include "support/files.h"

namespace harker::test {
namespace {

constexpr const char* kSalt = R"(data_publication
_journal_year 1963
data_salt
_cell_length_a 5.64(1)
_cell_length_b 5.64
_cell_length_c 5.64
_space_group_name_H-M_alt 'F m -3 m'
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
Na1 0 0 0
Cl1 0.5 0.5 0.5
)";
constexpr double kSaltEnergy = -4 * 1.747564594633 / 2.82 * kCoulomb;

constexpr const char* kIonPair = R"(2
Lattice="9 0 0 1 8 0 0 0 7" Properties=species:S:1:pos:R:3:charge:R:1
Na 1 2 3 1
Cl 8.5 2 3 -1
)";

class PeriodicProgram : public testing::Test {
 protected:
  fs::path path(const std::string& name) const { return folder_ / name; }
  fs::path save(const std::string& name, const std::string& text) const {
    write_whole(path(name), text);
    return path(name);
  }
  Outcome run(const std::string& arguments) const { return run_harker(folder_.path(), arguments); }
  double energy(const std::string& arguments) const {
    const Outcome outcome = run("pme --json --tolerance 1e-7 " + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out)["frames"][0]["energy"];
  }

 private:
  TempFolder folder_;
};

TEST_F(PeriodicProgram, ASharedSiteHasTheChargeOfItsOccupants) {
  save("mixed.cif",
       "data_a\n_cell_length_a 5.43\n_cell_length_b 5.43\n_cell_length_c 5.43\n"
       "_symmetry_space_group_name_H-M 'F m -3 m'\n"
       "loop_ _atom_site_label _atom_site_fract_x _atom_site_fract_y _atom_site_fract_z "
       "_atom_site_occupancy _atom_site_calc_flag\n"
       "Na 0 0 0 .7 d\nK 0 0 0 .3 d\nCl .5 .5 .5 1 d\n");
  EXPECT_NEAR(energy("mixed.cif --charges Na=1,K=1,Cl=-1"), kSaltEnergy * 5.64 / 5.43, 1e-3);
}

TEST_F(PeriodicProgram, TheParametersAreChosenAgainWhenTheForcesFall) {
  std::string close = kIonPair;
  close.replace(close.find("8.5"), 3, "1.2");
  save("a.xyz", close + kIonPair + kIonPair);
  const auto frames = nlohmann::json::parse(run("pme a.xyz --json").out)["frames"];
  EXPECT_LT(frames[1]["force_error"], 1e-5);
  EXPECT_TRUE(frames[1]["force_error"].is_number() && frames[2]["force_error"].is_null());
}

TEST_F(PeriodicProgram, PublishedStructuresHaveTheirMadelungConstants) {
  SKIP_WITHOUT(reference_data("periodic"));
  // The constant, times the charges' product and the formula units, over the shortest distance.
  const double root = std::numbers::sqrt3;
  for (const auto& [file, charges, expected] :
       {std::tuple{"CsCl", "Cs=1,Cl=-1", 1.762674773 / (4.123 * root / 2)},
        {"ZnS_sphalerite", "Zn=2,S=-2", 1.638055053 * 16 / (5.4093 * root / 4)},
        {"CaF2", "ca=2,f=-1", 2.519392440 * 8 / (5.46295 * root / 4)}}) {
    const fs::path cif = reference_data("periodic") / file += ".cif";
    EXPECT_NEAR(energy(std::string(cif).insert(0, "'") + "' --charges " + charges) / kCoulomb,
                -expected, 1e-6);
  }
}

TEST_F(PeriodicProgram, PmeExpandsACrystalAndWritesItsForcesPotentialsAndMap) {
  save("salt.cif", kSalt);
  EXPECT_NEAR(
      energy("salt.cif --charges Na=1,Cl=-1 --forces f --potentials p --map m --atoms all.xyz"),
      kSaltEnergy, 1e-3);
  EXPECT_NEAR(energy("all.xyz --precision single --grid 24 --order 6"), kSaltEnergy, 0.05);
  const std::string forces = contents(path("f")), potentials = contents(path("p")),
                    map = contents(path("m"));
  EXPECT_EQ(split(forces, "\n").size(), 8);
  EXPECT_NEAR(parse_number(split(potentials).at(1)).value_or(0), -kSaltEnergy / 4, 1e-3);

  std::array<int32_t, 3> size{};
  std::array<float, 7> cell{};
  std::memcpy(size.data(), map.data(), sizeof(size));
  std::memcpy(cell.data(), &map.at(40), 24);
  std::memcpy(&cell[6], &map.at(map.size() - 4 * size[0] * size[1] * size[2]), 4);
  EXPECT_FLOAT_EQ(cell[2], 5.64F);
  // At a sodium, the eight {111} waves give all but a thousandth.
  const double k2 = 3 * square(2 * kPi / 5.64);
  EXPECT_NEAR(cell[6] / (8 * kCoulomb * 4 * kPi / std::pow(5.64, 3) * 8 * std::exp(-k2 / 2) / k2),
              1, 0.01);
}

TEST_F(PeriodicProgram, PairsAreExcludedOrScaledAtTheirNearestImage) {
  save("a.xyz", kIonPair);
  save("none", "# i j\n1 0\n");
  save("half", "i,j,scale\r\n0,1,0.25\r\n");
  save("b.xyz",
       "2\nLattice=\"9 0 0 1 8 0 0 0 7\" Properties=species:S:1:pos:R:3:molecule:I:1\nNa 1 2 3 "
       "5\nCl 8.5 2 3 5\n");
  const double whole = energy("a.xyz"), direct = -kCoulomb / 1.5;
  EXPECT_NEAR(energy("a.xyz --exclude none"), whole - direct, 1e-3);
  EXPECT_NEAR(energy("b.xyz --charges Na=1,Cl=-1"), whole - direct, 1e-3);
  EXPECT_NEAR(energy("b.xyz --charges Na=1 --charges Cl=-1 --exclude half"), whole - 0.75 * direct,
              1e-3);
}

TEST_F(PeriodicProgram, NeighborsWritesEachFramesPairs) {
  save("a.xyz", std::string(kIonPair) + kIonPair);
  const std::string heading = "frame\ti\tj\tdistance\ta\tb\tc\n";
  EXPECT_EQ(run("neighbors a.xyz --cutoff 2 --half").out,
            heading + "0\t0\t1\t1.5\t-1\t0\t0\n1\t0\t1\t1.5\t-1\t0\t0\n");
  EXPECT_EQ(run("neighbors a.xyz -k 5 --output out.tsv").status, 0);
  EXPECT_EQ(split(contents(path("out.tsv")), "\n").size(), 1 + 4);
  EXPECT_EQ(run("neighbors a.xyz --cutoff 7.5 --half --only cl").out,
            heading + "0\t1\t1\t7\t0\t0\t1\n1\t1\t1\t7\t0\t0\t1\n");
}

TEST_F(PeriodicProgram, ASheetOfRockSaltHasItsMadelungConstantAndItsVectors) {
  // The atoms lie on both faces of the cell.
  const std::string atoms = "\nNa 0 0 0\nNa 2 2 0\nCl 2 0 H\nCl 0 2 H\n";
  const auto sheet = [&](const char* flags, const char* height) {
    return std::regex_replace(std::string("4\nLattice=\"4 0 0 0 4 0 0 0 3\" ") + flags + atoms,
                              std::regex("H"), height);
  };
  save("open.xyz", sheet("pbc=\"T T F\"", "0"));
  save("closed.xyz", sheet("", "3"));
  for (const std::string file : {"open.xyz", "closed.xyz --slab"}) {
    EXPECT_NEAR(energy(file + " --charges Na=1,Cl=-1") / kCoulomb, -1.6155426, 1e-6);
  }
  EXPECT_NE(run("pme open.xyz --charges Na=1,Cl=-1 --map m.ccp4").err.find("--map needs"),
            std::string::npos);
  EXPECT_TRUE(run("neighbors open.xyz --cutoff 2.1 --vectors")
                  .out.starts_with(
                      "frame\ti\tj\tdistance\ta\tb\tc\tx\ty\tz\n0\t0\t2\t2\t-1\t0\t0\t-2\t0\t0\n"));
}

TEST_F(PeriodicProgram, FaultsNameTheFileAndThePlaceAndLeaveNoOutput) {
  const std::string pair = kIonPair;
  const auto changed = [&](const std::string& from, const std::string& to) {
    return pair + std::string(pair).replace(pair.find(from), from.size(), to);
  };
  save("good.xyz", pair);
  save("flat.xyz", changed("0 0 7", "8 -8 0"));
  save("nan.xyz", changed("8.5", "nan"));
  save("same.xyz", changed("8.5", "10"));
  save("cut.xyz", changed("Cl 8.5 2 3 -1\n", ""));
  save("short.xyz", changed(" 3 -1\n", ""));
  save("wire.xyz", changed("Prop", "pbc=\"T F F\" Prop"));
  save("cut.xyz.gz", contents(gzip_file(save("whole.xyz", pair))).substr(0, 60));
  save("cut.gro", "t\n1\n    1SOL     OW    1    .230    .628    .113\n");
  save("cut.pdb", "ATOM      1  CA  GLY A   1       1.000   2.000   3.");
  save("cut.cif", std::string(kSalt) + "K1 0.1");
  save("salt.cif", kSalt);
  save("empty.pdb", "");
  save("far", "0 2\n");
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"neighbors flat.xyz -k 1", "flat.xyz: frame 1: the cell is singular"},
           {"neighbors nan.xyz -k 1", "nan.xyz: line 8: a coordinate is 'nan'"},
           {"neighbors cut.xyz -k 1", "cut.xyz: it is cut short after line 7, before atom 2 of 2"},
           {"neighbors short.xyz -k 1", "line 8: an atom needs 5 columns"},
           {"neighbors cut.xyz.gz -k 1", "damaged or cut short"},
           {"neighbors cut.gro -k 1", "before the box"},
           {"neighbors cut.pdb -k 1", "cut.pdb: line 1"},
           {"neighbors cut.cif -k 1", "cut.cif: it is not a whole CIF"},
           {"neighbors empty.pdb -k 1", "holds no atoms"},
           {"neighbors good.xyz -k 0", "--nearest '0'"},
           {"neighbors good.xyz", "either -k or --cutoff"},
           {"neighbors good.xyz --cutoff 1e5", "good.xyz: frame 0: the list would have"},
           {"neighbors good.xyz -k 1 --only K", "the atoms are Na, Cl"},
           {"neighbors good.xyz -k 1 --atoms ./good.xyz", "would be overwritten"},
           {"pme same.xyz", "same.xyz: frame 1: atom 0: it lies at the same point"},
           {"pme wire.xyz", "frame 1: the Ewald sum needs a cell that is periodic"},
           {"pme salt.cif --charges Na=1", "atom 1 has no charge: give those of Cl"},
           {"pme good.xyz --exclude far", "--exclude names atom 2"},
           {"pme good.xyz --grid 9000", "does not fit in memory"}}) {
    const Outcome outcome =
        run(arguments + (arguments.starts_with("pme") ? " --forces out" : " -o out"));
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_NE(outcome.err.find(message), std::string::npos) << arguments << ": " << outcome.err;
    EXPECT_FALSE(fs::exists(path("out"))) << arguments;
  }
  EXPECT_EQ(contents(path("good.xyz")), pair);
}

TEST_F(PeriodicProgram, ALopsidedGridEndsWithItsErrorStated) {
  save("pair.xyz", kIonPair);
  const Outcome outcome =
      run_harker(path(""), "pme pair.xyz --grid 100000,4,4 --json", "timeout 100");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_NEAR(
      nlohmann::json::parse(outcome.out)["frames"][0]["energy"].get<double>() / energy("pair.xyz"),
      1, 0.01);
}

}  // namespace
}  // namespace harker::test
