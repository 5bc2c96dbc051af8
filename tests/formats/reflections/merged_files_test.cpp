// Files of merged reflections.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/formats/reflections/writers.h"
#include "support/files.h"
#include "support/models.h"
#include "support/structures.h"

namespace harker::test {
namespace {

class MergedFiles : public testing::Test {
 protected:
  fs::path file(const std::string& name, const std::string& text) const {
    write_whole(folder / name, text);
    return folder / name;
  }
  MergedFile merged_from(const std::string& name, const std::string& text,
                         const std::vector<std::string>& labels = {}) const {
    return read_merged(file(name, text), labels, {});
  }

  TempFolder folder;
};

TEST_F(MergedFiles, AnMtzComesBackAndOneThatIsCutIsRefused) {
  const MergedData data = measure(make_structure("C2", {60}));
  write_merged_mtz(folder / "a.mtz", data.group, data.cell, 0.98, data.reflections);
  const MergedFile back = read_merged(folder / "a.mtz", {}, {});
  ASSERT_EQ(back.data.reflections.size(), data.reflections.size());
  EXPECT_EQ(back.data.group, data.group);
  EXPECT_NEAR(back.data.wavelength, 0.98, 1e-4);
  for (size_t i = 0; i < data.reflections.size(); ++i) {
    EXPECT_EQ(back.data.reflections[i].free_flag, data.reflections[i].free_flag);
    EXPECT_NEAR(back.data.reflections[i].amplitude.value, data.reflections[i].amplitude.value,
                1e-4);
  }
  EXPECT_EQ(read_merged(folder / "a.mtz", {"imean"}, {}).labels.at(1), "SIGIMEAN");
  EXPECT_FAULT(read_merged(folder / "a.mtz", {"FP"}, {}), InputError, "its columns are: IMEAN");
  EXPECT_FAULT(read_merged(folder / "a.mtz", {}, {.group = group("P4")}), InputError,
               "merged in C 1 2 1");
  EXPECT_FAULT(merged_from("b.mtz", contents(folder / "a.mtz").substr(0, 5000)), InputError,
               "cut short");
}

TEST_F(MergedFiles, AnMtzsIndicesMayComeLastAndItsOperatorsOutrankItsName) {
  const std::vector<MergedReflection> rows{
      {.hkl = {1, 2, 3}, .intensity = {50, 5}, .free_flag = 4}};
  write_merged_mtz(folder / "a.mtz", group("P21"), {30, 40, 50, 90, 100, 90}, 1, rows);
  std::string bytes = contents(folder / "a.mtz");
  bytes.replace(bytes.find("P 1 21 1"), 8, "P 1 2  1");
  // The column H and the flags, the last of 16, change places.
  std::swap_ranges(&bytes[80], &bytes[84], &bytes[80 + 15 * 4]);
  std::swap_ranges(&bytes[bytes.find("COLUMN H")], &bytes[bytes.find("COLUMN H") + 80],
                   &bytes[bytes.find("COLUMN FreeR")]);
  const MergedData data = merged_from("b.mtz", bytes).data;
  EXPECT_EQ(data.group, group("P21"));
  EXPECT_EQ(data.reflections.at(0).hkl, (Miller{1, 2, 3}));
  EXPECT_EQ(data.reflections[0].intensity.value, 50);
}

constexpr const char* kCrystalBlock =
    "data_r0\n_cell.length_a 30\n_cell.length_b 40\n_cell.length_c 50\n_cell.angle_alpha 90\n"
    "_cell.angle_beta 90\n_cell.angle_gamma 90\n_symmetry.space_group_name_H-M 'P 21 21 21'\n";

std::string reflection_loop(const std::string& columns, const std::string& rows) {
  return "loop_\n_refln.index_h\n_refln.index_k\n_refln.index_l\n" + columns + rows;
}

TEST_F(MergedFiles, MmcifTakesTheCellOfAnEarlierBlockAndAnySigma) {
  const MergedFile merged = merged_from(
      "a.cif", std::string(kCrystalBlock) + "data_r1\n" +
                   reflection_loop(
                       "_refln.status\n_refln.F_meas_au\n_refln.F_meas_sigma_au\n",
                       "1 2 3 o 10 1\n-2 2 3 f 20 0\n3 2 3 o 30 -1\n4 2 3 x 0 0\n5 2 3 o ? ?\n"));
  const auto& rows = merged.data.reflections;
  EXPECT_EQ(merged.data.cell.b, 40);
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[1].hkl, (Miller{2, 2, 3}));
  EXPECT_EQ(rows[2].amplitude.value, 30);
  EXPECT_EQ(std::tuple(rows[0].free_flag, rows[1].free_flag, rows[2].free_flag),
            std::tuple(1, 0, 1));
  EXPECT_FAULT(
      merged_from("b.cif", kCrystalBlock + reflection_loop("_refln.F_calc\n", "1 2 3 10\n")),
      InputError, "no column of measured");
}

TEST_F(MergedFiles, TheRarerOfTwoFlagsIsTheTestSetAndIsExtended) {
  for (const int test : {0, 1}) {
    std::string rows;
    for (int n = 0; n < 400; ++n) {
      rows += fmt::format("{} {} 1 {} 1 {}\n", 1 + n / 20, 1 + n % 20, 10 + n % 7,
                          n >= 200 ? "?" : std::to_string(n % 10 == 0 ? test : 1 - test));
    }
    const auto found =
        merged_from(
            "a.cif",
            kCrystalBlock +
                reflection_loop(
                    "_refln.F_meas_au\n_refln.F_meas_sigma_au\n_refln.pdbx_r_free_flag\n", rows))
            .data.reflections;
    for (int n = 0; n < 200; ++n) EXPECT_EQ(found.at(n).free_flag == 0, n % 10 == 0);
    EXPECT_NEAR(std::ranges::count(found, 0, &MergedReflection::free_flag), 40, 12);
  }
}

TEST_F(MergedFiles, ScalepackHasMatesAndNumbersThatTouch) {
  const std::string head =
      "    1\r\n -987\r\n    30.000    40.000    50.000    90.000    90.000    90.000 p212121\r\n";
  const auto rows = merged_from("a.sca", head +
                                             "   1   2   3123456.7  1000.0123458.7  1000.0\r\n   2 "
                                             "  2   3     0.0    -1.0    50.0     5.0\r\n")
                        .data.reflections;
  ASSERT_EQ(rows.size(), 2);
  EXPECT_NEAR(rows[0].intensity.value, 123457.7, 0.02);
  EXPECT_EQ(rows[1].intensity.value, 50);
  EXPECT_TRUE(std::isnan(rows[1].intensity_plus.value));
  EXPECT_FAULT(merged_from("b.sca", head + "   1   2   3    10.0\r\n"), InputError, "line 4");
}

TEST_F(MergedFiles, ARealScalepackFile) {
  const fs::path folder_of_stills = reference_data("images/nuclease-stills");
  SKIP_WITHOUT(folder_of_stills);
  EXPECT_EQ(read_merged(folder_of_stills / "published.sca.gz", {}, {}).data.group, group("P41"));
}

}  // namespace
}  // namespace harker::test
