#include "harker/formats/reflections/column_choice.h"

#include <gtest/gtest.h>

#include <numeric>

#include "harker/core/error.h"
#include "support/files.h"

namespace harker::test {
namespace {

ReflectionColumns table_of(const std::vector<std::pair<const char*, char>>& columns) {
  ReflectionColumns table{.hkl = std::vector<Miller>(30, {1, 2, 3})};
  std::vector<float> values(30);
  std::iota(values.begin(), values.end(), 1.0F);
  for (const auto& [label, type] : columns) table.columns.push_back({label, type, values});
  return table;
}

TEST(ColumnChoice, MatesAndSigmasGoByTheirLabels) {
  const ReflectionColumns table =
      table_of({{"I(-)", 'K'}, {"i(+)", 'K'}, {"SIGI(+)", 'M'}, {"SIGI(-)", 'M'}});
  for (const auto& labels : {std::vector<std::string>{}, {"I(-)", "I(+)"}}) {
    const ColumnChoice choice = choose_columns("a.mtz", table, labels);
    EXPECT_EQ(choice.intensities[1].value->label, "i(+)");
    EXPECT_EQ(choice.intensities[1].sigma->label, "SIGI(+)");
    EXPECT_EQ(choice.intensities[2].sigma->label, "SIGI(-)");
  }
}

TEST(ColumnChoice, AUsualLabelOutranksAWrongType) {
  ReflectionColumns table = table_of({{"IMEAN", 'F'}, {"F(+)", 'K'}, {"Fo2", 'J'}, {"FP", 'J'}});
  table.columns[3].values[0] = -1;
  EXPECT_EQ(correct_column_types(table).size(), 2);
  std::string types;
  for (const ReflectionColumn& column : table.columns) types += column.type;
  EXPECT_EQ(types, "JGJJ");
}

TEST(ColumnChoice, AConstantColumnIsNoMeasurement) {
  ReflectionColumns table =
      table_of({{"F_unique", 'F'}, {"SIGF_unique", 'Q'}, {"IMEAN", 'J'}, {"SIGIMEAN", 'Q'}});
  std::ranges::fill(table.columns[0].values, 10);
  const ColumnChoice choice = choose_columns("a.mtz", table, {});
  EXPECT_FALSE(choice.amplitudes[0]);
  EXPECT_EQ(choice.intensities[0].value->label, "IMEAN");
  table.columns.resize(2);
  EXPECT_FAULT(choose_columns("a.mtz", table, {}), InputError, "F_unique has one value");
}

}  // namespace
}  // namespace harker::test
