// Rows and sweeps that do not belong: wild amplitudes, stray indices and copies.
#include "harker/scale/strays.h"

#include <gtest/gtest.h>

#include "harker/scale/duplicates.h"
#include "support/planted.h"
#include "support/structures.h"

namespace harker::test {
namespace {

TEST(Strays, AWildAmplitudeAndAFarIndexGoAndNothingElse) {
  MergedData data = measure(make_structure("P212121", {300}));
  const size_t count = data.reflections.size();
  EXPECT_TRUE(remove_strays(data).empty());
  data.reflections[count / 2].amplitude.value = 1e5;
  data.reflections.back().hkl = {300, 2, 2};
  EXPECT_EQ(remove_strays(data).size(), 2);
  EXPECT_EQ(data.reflections.size(), count - 2);
}

TEST(Duplicates, ACopyIsKnownOnAnyScaleAndASecondMeasurementIsNone) {
  const auto weak = [](const Prediction& p) { return true_intensity(p) / 50; };
  std::vector sweeps{planted_sweep(weak),
                     make_integrated(make_experiment(kPlantedGeometry), weak, 25, 7)};
  sweeps.push_back(sweeps[1]);
  for (Reflection& r : sweeps[2].reflections) {
    for (Estimate* estimate : {&r.summed, &r.profile_fitted}) {
      *estimate = {3 * estimate->value, 9.5F * estimate->variance};
    }
  }
  const auto copies = find_duplicate_sweeps(sweeps);
  ASSERT_EQ(copies.size(), 1);
  EXPECT_EQ(std::pair(copies[0].copy, copies[0].original), std::pair(size_t{2}, size_t{1}));

  const std::vector<Reflection> rows = sweeps[0].reflections;
  EXPECT_EQ(remove_repeated_rows(sweeps[0]), 0);
  sweeps[0].reflections.insert(sweeps[0].reflections.end(), rows.begin(), rows.end());
  EXPECT_EQ(remove_repeated_rows(sweeps[0]), rows.size());
}

}  // namespace
}  // namespace harker::test
