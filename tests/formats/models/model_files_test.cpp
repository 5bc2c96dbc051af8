// PDB and mmCIF files of models.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/models/model_file.h"
#include "harker/simulate/invented_protein.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

class ModelFiles : public testing::Test {
 protected:
  fs::path file(const std::string& name, const std::string& text) const {
    write_whole(folder / name, text);
    return folder / name;
  }
  Model model_from(const std::string& text) const {
    return read_model(file("model.pdb", text)).model;
  }

  TempFolder folder;
};

constexpr std::string_view kAtoms =
    "ATOM      1  N   ALA A   1       1.000   2.000   3.000  1.00 11.00           N\n"
    "ATOM      2  CA  ALA A   1       2.400   2.000   3.000  0.50 12.00           C\n"
    "HETATM    3 CA    CA A 101       9.000   2.000   3.000  1.00 13.00          CA\n";

std::string with_columns(size_t kept, const std::string& ending) {
  std::string text;
  for (size_t at = 0; at < kAtoms.size(); at += 79) {
    text.append(kAtoms.substr(at, kept)).append(ending);
  }
  return text;
}

TEST_F(ModelFiles, ComeBackAsTheyWereWritten) {
  Model model = invented_protein(80, 20, 1);
  model.cell = Cell{40, 40, 50, 90, 90, 120};
  model.group = group("R32");
  model.atoms[3].anisotropy = Mat3{{{{4, 1, 2}, {1, -1, 3}, {2, 3, -3}}}};
  model.atoms[4].altloc = 'B';
  write_pdb(folder / "a.pdb", model);
  write_mmcif(folder / "a.cif", model);
  for (const fs::path& path : {folder / "a.pdb", gzip_file(folder / "a.cif")}) {
    const Model back = read_model(path).model;
    ASSERT_EQ(back.atoms.size(), model.atoms.size());
    EXPECT_EQ(back.group, model.group);
    for (size_t a = 0; a < model.atoms.size(); ++a) {
      const Atom &own = model.atoms[a], &other = back.atoms[a];
      EXPECT_EQ(back.label(other), model.label(own));
      EXPECT_EQ(std::pair(other.element, other.altloc), std::pair(own.element, own.altloc));
      EXPECT_LT((other.position - own.position).length(), 1e-3);
      EXPECT_NEAR(other.b_iso, own.b_iso, 0.01);
      const Mat3 gap = other.anisotropy.value_or(Mat3()) - own.anisotropy.value_or(Mat3());
      EXPECT_LT(gap.dot(gap), 1e-3);
    }
  }
}

TEST_F(ModelFiles, PdbOfAnyAgeGivesTheSameAtoms) {
  for (const std::string& text :
       {std::string(kAtoms), with_columns(78, "\r\n"), with_columns(66, "\n"),
        with_columns(72, "1STN 123\n"), "\xef\xbb\xbf" + std::string(kAtoms),
        fmt::format("MODEL        1\n{0}ENDMDL\nMODEL        2\n{0}ENDMDL\n", kAtoms)}) {
    const Model model = model_from(text);
    ASSERT_EQ(model.atoms.size(), 3) << text;
    EXPECT_EQ(model.atoms[1].element, kCarbon) << text;
    EXPECT_EQ(model.atoms[2].element, 20) << text;
    EXPECT_EQ(model.atoms[1].occupancy, 0.5);
    EXPECT_EQ(model.atoms[2].b_iso, 13);
  }
}

TEST_F(ModelFiles, AUnitCubeIsNoCellAndMtrixMakesCopies) {
  const Model model = model_from(
      "CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1\n"
      "MTRIX1   2 -1.000000  0.000000  0.000000       40.00000\n"
      "MTRIX2   2  0.000000 -1.000000  0.000000        0.00000\n"
      "MTRIX3   2  0.000000  0.000000  1.000000        0.00000\n" +
      std::string(kAtoms));
  EXPECT_FALSE(model.cell);
  ASSERT_EQ(model.atoms.size(), 6);
  EXPECT_LT((model.atoms[3].position - Vec3{39, -2, 3}).length(), 1e-6);
  EXPECT_NE(model.residue_of(model.atoms[3]).chain, "A");
}

TEST_F(ModelFiles, AtomsThatAreRepeatedUnplacedOrAfterTheEndAreNamed) {
  const std::string first(kAtoms.substr(0, kAtoms.find('\n') + 1));
  for (const auto& [more, note] :
       {std::pair{first, "lie on a fully occupied atom"},
        {std::string(first).replace(30, 24, "9999.0009999.0009999.000"), "position 9999"},
        {"END\n" + first, "after its END record"}}) {
    write_whole(folder / "a.pdb", std::string(kAtoms) + more);
    const ModelFile file = read_model(folder / "a.pdb");
    EXPECT_EQ(file.model.atoms.size(), 3) << note;
    EXPECT_NE(file.notes.at(0).find(note), std::string::npos) << note;
  }
}

TEST_F(ModelFiles, BadModelsAreRefusedWithTheCause) {
  EXPECT_FAULT(model_from("REMARK nothing\nEND\n"), InputError, "no atoms");
  EXPECT_FAULT(model_from(std::string(kAtoms.substr(0, 120))), InputError, "line 2");
  EXPECT_FAULT(model_from(std::string(kAtoms).replace(33, 5, "1,000")), InputError, "coordinate");
  EXPECT_FAULT(model_from("data_x\n_cell.length_a 10\n"), InputError, "no atoms");
  EXPECT_FAULT(model_from("data_x\nloop_\n_a.b\n_a.c\n1\n"), InputError, "cannot be read");
}

TEST_F(ModelFiles, ARealPdbEntry) {
  const fs::path folder_of_stills = reference_data("images/nuclease-stills");
  SKIP_WITHOUT(folder_of_stills);
  const Model model = read_model(folder_of_stills / "1stn.pdb.gz").model;
  EXPECT_EQ(model.group, group("P41"));
  EXPECT_EQ(std::ranges::count(model.atoms, kSulphur, &Atom::element), 4);
}

}  // namespace
}  // namespace harker::test
