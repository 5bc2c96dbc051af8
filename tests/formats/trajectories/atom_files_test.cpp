// The files of atoms that `neighbors` and `pme` read.
#include <gtest/gtest.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/trajectories/atom_file.h"
#include "support/files.h"

namespace harker::test {
namespace {

constexpr const char* kPair = R"(2
Lattice="9 0 0 1 8 0 0 0 7" Properties=species:S:1:pos:R:3:charge:R:1
Na 1 2 3 1
Cl 8.5 2 3 -1
)";

class AtomFiles : public testing::Test {
 protected:
  fs::path path(const std::string& name) const { return folder_ / name; }
  fs::path save(const std::string& name, const std::string& text) const {
    write_whole(path(name), text);
    return path(name);
  }
  static std::vector<AtomFrame> frames_in(const fs::path& file) {
    std::vector<AtomFrame> frames(1);
    for (const AtomSource source = open_atom_file(file); source(frames.back());) {
      frames.emplace_back();
    }
    frames.pop_back();
    return frames;
  }
  AtomFrame read(const std::string& name, const std::string& text) const {
    return frames_in(save(name, text)).at(0);
  }

 private:
  TempFolder folder_;
};

template <class Numbers>
void expect_near(const Numbers& found, const std::vector<double>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 1e-9) << i;
}

TEST_F(AtomFiles, XyzMeansTheSameHoweverItIsWritten) {
  const std::string loose =
      "\xef\xbb\xbf 2 \r\nnote=\"a \\\"b\\\" c\" flag PROPERTIES = "
      "Z:I:1:v:R:3:initial_charges:R:1:pos:R:3\t"
      "lattice=[[9, 0, 0], [1, 8, 0], [0, 0, 7]] pbc={T T T}\r\n11 0 0 0\t+1 1 2 3\r\n\r\n17 0 0 0 "
      "-1 .85e1 2 3";
  std::string many;
  for (int i = 0; i < 6000; ++i) many.append(loose, 3).append("\r\n");
  for (const fs::path& file :
       {save("a.XYZ", loose), save("no-ending", kPair), gzip_file(save("b.extxyz", kPair)),
        bzip2_file(save("c.xyz", kPair))}) {
    const AtomFrame frame = frames_in(file).at(0);
    expect_near(frame.positions, {1, 2, 3, 8.5, 2, 3});
    expect_near(frame.cell, {9, 0, 0, 1, 8, 0, 0, 0, 7});
    expect_near(frame.charges, {1, -1});
    EXPECT_EQ(frame.periodic, (std::array{true, true, true}));
  }
  EXPECT_EQ(frames_in(gzip_file(save("many.xyz", many))).size(), 6000);
  EXPECT_EQ(read("slab.xyz", "1\nLattice=\"4 0 0 0 4 0 0 0 0\"\nC 0 0 0\n").periodic,
            (std::array{true, true, false}));
  EXPECT_EQ(read("plain.xyz", "1\nit's a molecule\nC 0 0 0 7\n").periodic,
            (std::array{false, false, false}));
}

TEST_F(AtomFiles, GroIsInNanometresAtAnyPrecision) {
  const auto frames = frames_in(save("a.gro", R"(first
1
    1SOL     OW    1 -10.230-100.628    .113  0.1227 -0.0580  0.0434
   1 2 3 0 0 0.1 0 0.2 0.3

1
99999SOL    HW199999   1.23456   2.00000  -3.00000
   1 2 3

)"));
  ASSERT_EQ(frames.size(), 2);
  expect_near(frames[0].positions, {-102.3, -1006.28, 1.13});
  expect_near(frames[0].cell, {10, 0, 0, 1, 20, 0, 2, 3, 30});
  expect_near(frames[1].positions, {12.3456, 20, -30});
  EXPECT_EQ(frames[1].names[0], "HW1");
}

TEST_F(AtomFiles, ADumpsTiltedBoxIsFoundInsideItsBounds) {
  const AtomFrame frame = read("dump.1", R"(ITEM: TIMESTEP
5
ITEM: NUMBER OF ATOMS
1
ITEM: BOX BOUNDS xy xz yz pp pp fm
-2 13 2
0.5 10 -3
3 8 -1.5
ITEM: ATOMS id q type zs ys xs element
7 -0.4 2 0.2 0.5 0.1 O
)");
  expect_near(frame.cell, {10, 0, 0, 2, 8, 0, -3, -1.5, 5});
  expect_near(frame.positions, {1 + 1 + 1 - 0.6, 2 + 4 - 0.3, 3 + 1});
  EXPECT_EQ(frame.periodic, (std::array{true, true, false}));
  EXPECT_TRUE(frame.names[0] == "2" && frame.elements[0] == "O" && frame.charges[0] == -0.4);
}

TEST_F(AtomFiles, ADumpsAtomsKeepTheirNumbersFromFrameToFrame) {
  const std::string head =
      "ITEM: NUMBER OF ATOMS\n3\nITEM: BOX BOUNDS pp pp pp\n0 9\n0 9\n0 9\nITEM: ATOMS id q x y "
      "z\n";
  const auto frames = frames_in(save("a.dump", head + "7 1 1 0 0\n2 -1 2 0 0\n5 0 3 0 0\n" + head +
                                                   "5 0 3 0 1\n7 1 1 0 1\n2 -1 2 0 1"));
  expect_near(frames.at(1).positions, {1, 0, 1, 2, 0, 1, 3, 0, 1});
  expect_near(frames[1].charges, {1, -1, 0});
  EXPECT_NE(frames[1].notes.back().find("no line end"), std::string::npos);
}

TEST_F(AtomFiles, ACifsOriginChoiceSplitSitesAndDummiesAreHonoured) {
  const std::string cell =
      "data_a\n_cell_length_a 5.43\n_cell_length_b 5.43\n_cell_length_c "
      "5.43\n_symmetry_space_group_name_H-M ";
  const std::string sites =
      "\nloop_ _atom_site_label _atom_site_fract_x _atom_site_fract_y _atom_site_fract_z "
      "_atom_site_occupancy _atom_site_calc_flag\n";
  const std::string silicon = sites + "Si1 .125 .125 .125 1 d\n";
  EXPECT_EQ(read("a.cif", cell + "'F d -3 m Z'" + silicon).size(), 8);
  EXPECT_EQ(
      read("a.cif", cell + "'F d -3 m' _space_group_IT_coordinate_system_code 2" + silicon).size(),
      8);
  EXPECT_NE(read("a.cif", cell + "'F d -3 m'" + silicon).notes[0].find("origin"),
            std::string::npos);
  const AtomFrame split = read(
      "a.cif", cell + "'P -1'" + sites + "NA1 .02 0 0 .5 d\nOW1 .5 .5 .5 1 d\nH1 -1 -1 -1 1 dum\n");
  EXPECT_EQ(split.elements, (std::vector<std::string>{"NA", "O", "NA"}));
}

TEST_F(AtomFiles, PqrMayHaveChainsAndTouchingNumbersOrNot) {
  const AtomFrame frame = read("a.pqr", R"(REMARK one
ATOM      1  N    MET A   1     -29.703   40.250  -18.688  0.1592 1.8240
HETATM10659  H2  HOH  -355    -136.473-163.016 -10.718 -0.4170 0.0000  H
)");
  expect_near(frame.positions, {-29.703, 40.25, -18.688, -136.473, -163.016, -10.718});
  expect_near(frame.charges, {0.1592, -0.417});
  EXPECT_EQ(frame.names[1], "H2");
  EXPECT_FAULT(read("b.pqr", "ATOM 1 N MET 1 1.0 2.0 3.0 0.1 1.8 checked\n"), InputError, "radius");
}

TEST_F(AtomFiles, APdbsAtomsKeepTheirOrderWhereResidueNumbersWrap) {
  const AtomFrame frame = read("a.pdb",
                               "ATOM      1  OW  SOL     1       1.000   0.000   0.000\n"
                               "ATOM      2  OW  SOL  9999       2.000   0.000   0.000\n"
                               "ATOM      3  OW  SOL     1       3.000   0.000   0.000\n");
  expect_near(frame.positions, {1, 0, 0, 2, 0, 0, 3, 0, 0});
}

TEST_F(AtomFiles, PdbAndMmcifFillTheCellAlike) {
  const std::string atoms =
      "ATOM      1  CA AGLY A   1       1.000   2.000   3.000  0.50 10.00      1ABC 101\n"
      "ATOM      2  CA BGLY A   1       1.200   2.000   3.000  0.50 10.00      1ABC 102\n"
      "HETATM    3 CA    CA A   2       0.010   5.000   0.000  0.50 10.00\n";
  const auto models =
      frames_in(save("a.pdb",
                     "CRYST1   20.000   30.000   40.000  90.00  90.00  90.00 P 1 2 1       2\n"
                     "MTRIX1   2  1.000000  0.000000  0.000000        0.00000\n"
                     "MTRIX2   2  0.000000  1.000000  0.000000        9.00000\n"
                     "MTRIX3   2  0.000000  0.000000  1.000000        0.00000\n"
                     "MODEL        1\n" +
                         atoms + "ENDMDL\nMODEL        2\n" + atoms + "ENDMDL\nEND\n"));
  const AtomFrame mmcif = read("a.cif", R"(data_a
_cell.length_a 20 _cell.length_b 30 _cell.length_c 40
_symmetry.space_group_name_H-M 'P 1 2 1'
loop_ _struct_ncs_oper.code _struct_ncs_oper.vector[1] _struct_ncs_oper.vector[2] _struct_ncs_oper.vector[3]
_struct_ncs_oper.matrix[1][1] _struct_ncs_oper.matrix[1][2] _struct_ncs_oper.matrix[1][3]
_struct_ncs_oper.matrix[2][1] _struct_ncs_oper.matrix[2][2] _struct_ncs_oper.matrix[2][3]
_struct_ncs_oper.matrix[3][1] _struct_ncs_oper.matrix[3][2] _struct_ncs_oper.matrix[3][3]
generate 0 9 0 1 0 0 0 1 0 0 0 1
loop_ _atom_site.type_symbol _atom_site.label_atom_id _atom_site.label_alt_id _atom_site.auth_seq_id
_atom_site.Cartn_x _atom_site.Cartn_y _atom_site.Cartn_z
C CA A 1 1 2 3  C CA B 1 1.2 2 3  CA CA . 2 0.01 5 0
)");
  ASSERT_EQ(models.size(), 2);
  for (const AtomFrame& frame : {models[1], mmcif}) {
    expect_near(frame.positions,
                {1, 2, 3, 0.01, 5, 0, 1, 11, 3, 0.01, 14, 0, -1, 2, -3, -1, 11, -3});
    EXPECT_EQ(frame.elements, (std::vector<std::string>{"C", "CA", "C", "CA", "C", "C"}));
  }
  EXPECT_FALSE(read("b.pdb", "CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1\n" + atoms)
                   .periodic[0]);
}

TEST_F(AtomFiles, AnXyzMayNumberItsAtomsAndHaveFortranExponents) {
  for (const char* rows : {"1 O 1.0D-01 2 3\n2 H 4 5 6\n", "1 8 0.1 2.0 3.0\n2 1 4.0 5.0 6.0\n",
                           "8 0.1 2 3\n1 4 5 6\n"}) {
    expect_near(read("a.xyz", std::string("2\n\n") + rows).positions, {0.1, 2, 3, 4, 5, 6});
  }
}

TEST_F(AtomFiles, ACifMayListAnAtomAndItsSymmetryMate) {
  const AtomFrame frame = read("a.cif",
                               "data_x\n_cell_length_a 5\n_cell_length_b 6\n_cell_length_c "
                               "7\nloop_\n_symmetry_equiv_pos_as_xyz\n"
                               "x,y,z\n-x,-y,-z\nloop_\n_atom_site_label\n_atom_site_fract_x\n_"
                               "atom_site_fract_y\n_atom_site_fract_z\n"
                               "Si1 0 0 0.5\nO1 0.1 0.2 0.6\nO1A -0.1 0.8 0.4\nH1 0.3 0.3 0.3\n");
  EXPECT_EQ(frame.size(), 5);
}

}  // namespace
}  // namespace harker::test
