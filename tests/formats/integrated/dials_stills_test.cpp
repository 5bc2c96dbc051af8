#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "harker/formats/dials/expt.h"
#include "harker/formats/dials/refl_table.h"
#include "harker/formats/integrated/listed_stills.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

TEST(DialsStills, LatticesOfOneImageShareAFrameAndRowsFindTheirCrystal) {
  const TempFolder folder;
  const Experiment one = make_experiment({});
  auto list = nlohmann::json::parse(expt_text({&one, &one, &one}));
  for (size_t n = 0; n < 3; ++n) {
    list["experiment"][n].erase("scan");
    list["experiment"][n].erase("goniometer");
    list["experiment"][n]["identifier"] = std::string(1, "abc"[n]);
    list["imageset"][n] = {{"images", {"run.h5"}}, {"single_file_indices", {n < 2 ? 4 : 9}}};
  }
  write_whole(folder / "x.expt", list.dump());
  ReflWriter table(4, {"c", "a", "b"});
  table.add<int32_t>("id", [](size_t row) { return static_cast<int>(row % 3); });
  table.add<Miller>("miller_index", [](size_t row) { return Miller{1, 2, static_cast<int>(row)}; });
  table.add<double>("intensity.sum.value", [](size_t) { return 100.0; });
  table.add<double>("intensity.sum.variance", [](size_t row) { return row == 1 ? -1.0 : 130.0; });
  table.write(folder / "x.refl");

  ListedStills stills;
  read_dials_stills(folder / "x.expt", folder / "x.refl", stills);
  ASSERT_EQ(stills.crystals.size(), 3);
  ASSERT_EQ(stills.frames.count(), 2);
  EXPECT_EQ(stills.frames.name(2).event, "//9");
  EXPECT_EQ(stills.frames.number_in_run(stills.crystals[1].frame), 5);
  EXPECT_TRUE(stills.crystals[0].observations.empty());
  ASSERT_EQ(stills.crystals[2].observations.size(), 2);
  const StillObservation& o = stills.crystals[2].observations[1];
  EXPECT_EQ(o.hkl(), (Miller{1, 2, 3}));
  EXPECT_EQ(o.background_variance, 30);
}

}  // namespace
}  // namespace harker::test
