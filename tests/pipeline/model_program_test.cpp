// From data to maps, as users run it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/models/model_file.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/pipeline/jobs.h"
#include "support/devices.h"
#include "support/models.h"
#include "support/program.h"

namespace harker::test {
namespace {

constexpr std::array kModelFiles{"placed.cif", "placed.pdb", "refined.cif", "refined.pdb",
                                 "maps.mtz",   "2fofc.ccp4", "fofc.ccp4"};

class ModelProgram : public testing::Test {
 protected:
  void SetUp() override {
    run("simulate -o sim --format merged --atoms 300 --cell 30,35,40,90,90,90 --space-group "
        "P212121 --d-min 2.3");
  }

  fs::path path(const std::string& name) const { return folder_ / name; }
  Outcome run(const std::string& arguments, int status = 0) const {
    Outcome outcome = run_harker(folder_.path(), arguments);
    EXPECT_EQ(outcome.status, status) << arguments << "\n" << outcome.err;
    return outcome;
  }
  Json report(const std::string& folder) const {
    return Json::parse(contents(path(folder) / "report.json"));
  }
  void expect_same_files(const std::string& first, const std::string& second) const {
    for (const char* name : kModelFiles) {
      EXPECT_TRUE(contents(path(first) / name) == contents(path(second) / name)) << name;
    }
  }

 private:
  TempFolder folder_;
};

TEST_F(ModelProgram, MrGivesTheSameBytesOnAnyThreadsAndValidateAgrees) {
  run("mr sim/data.mtz sim/search.pdb -o one -j 1");
  run("mr sim/data.mtz --model sim/search.pdb -o three -j 3");
  expect_same_files("one", "three");
  const Json model = report("one")["model"];
  EXPECT_EQ(model["verdict"], "fits");
  EXPECT_LT(model["refined"]["r_free"], model["r_free"].get<double>() - 0.02);
  EXPECT_FALSE(model["blobs"].empty());

  run("validate one/maps.mtz one/refined.cif -o again");
  EXPECT_NEAR(report("again")["model"]["r_free"], model["refined"]["r_free"], 0.004);
  EXPECT_NE(run("validate sim/data.mtz one/refined.cif -o one", 2).err.find("would be overwritten"),
            std::string::npos);
}

TEST_F(ModelProgram, RefinementFindsTheLigandWithTheSameBytesOnAnyThreads) {
  run("mr sim/data.mtz sim/search.pdb --ligand sim/ligand.cif -o one -j 1");
  run("mr sim/data.mtz sim/search.pdb --ligand sim/ligand.cif --refine-model -o three -j 3");
  expect_same_files("one", "three");
  const Json model = report("one")["model"];
  EXPECT_EQ(model["ligands"][0]["accepted"], true);
  EXPECT_LT(model["refinement"]["geometry"]["bonds"], 0.02);
  EXPECT_NE(
      contents(path("one/refined.cif"))
          .find(fmt::format("R_factor_R_free {:.4f}", model["refined"]["r_free"].get<double>())),
      std::string::npos);

  run("refine-model sim/data.mtz one/refined.cif -o held");
  EXPECT_TRUE(codes_of(report("held")).contains("no_restraints"));
  run("refine-model sim/data.mtz one/refined.cif --restraints sim/ligand.cif --no-waters -o again");
  EXPECT_EQ(report("again")["model"]["refinement"]["without_dictionary"].dump().find("LIG"),
            std::string::npos);
  EXPECT_NEAR(report("again")["model"]["refined"]["r_free"], model["refined"]["r_free"], 0.02);
}

TEST_F(ModelProgram, AWrongModelIsCalledWrong) {
  run("simulate -o other --format merged --atoms 300 --structure-seed 2 --d-min 4");
  for (const std::string command : {"mr", "validate"}) {
    run(fmt::format("{0} sim/data.mtz other/search.pdb -o {0}", command), 1);
    EXPECT_EQ(report(command)["model"]["verdict"], "wrong");
    EXPECT_EQ(report(command)["warnings"][0]["code"], "model_wrong");
    EXPECT_FALSE(fs::exists(path(command) / "maps.mtz"));
  }
}

TEST_F(ModelProgram, BadInputGetsItsCause) {
  write_whole(path("empty.pdb"), "END\n");
  for (const auto& [arguments, cause] :
       {std::pair{"mr sim/data.mtz empty.pdb", "empty.pdb: it has no atoms"},
        {"process absent.h5 --model empty.pdb", "no atoms"},
        {"mr sim/data.mtz", "no model"},
        {"refine-model sim/data.mtz sim/truth.pdb --ligand sim/truth.pdb",
         "truth.pdb: this dictionary"},
        {"validate sim/search.pdb sim/data.mtz", "not an MTZ"},
        {"validate sim/data.mtz sim/truth.pdb --labels FreeR_flag", "no column of measured"},
        {"mr sim/data.mtz sim/search.pdb --copies 1,2", "--copies has 2 values"}}) {
    const std::string error = run(arguments, 2).err;
    EXPECT_NE(error.find(cause), std::string::npos) << error;
  }
}

TEST_F(ModelProgram, ImagesGoToMapsAndTheModelSettlesTheHand) {
  for (const std::string name : {"P41", "P43"}) {
    run(
        fmt::format("simulate -o {0} --atoms 300 --cell 36,36,40,90,90,90 --pixels 400 --d-min 2.6 "
                    "--frame-count 90 --width 1 --space-group {0}",
                    name));
    run(fmt::format("process {0} --model {0}/search.pdb -o out", name));
    EXPECT_EQ(report("out")["crystal"]["space_group"], group(name).name());
    EXPECT_EQ(read_merged(path("out/merged.mtz"), {}, {}).data.group, group(name));
    EXPECT_EQ(read_model(path("out/placed.pdb")).model.group, group(name));
    EXPECT_LT(report("out")["model"]["refined"]["r_free"], 0.25);
  }
}

using DeviceModel = ModelProgram;

TEST_F(DeviceModel, ASearchOnADeviceLeavesEveryByteAsItIs) {
  const auto solve = [&](const std::string& output, const std::optional<Device>& device) {
    return run_mr({.inputs = {path("sim/data.mtz"), path("sim/search.pdb")},
                   .output = path(output),
                   .device = {DeviceRequest::Kind::cpu},
                   .open_device = device});
  };
  solve("cpu", std::nullopt);
  for_each_device([&](const Device& device) {
    const Report report = solve("device", device);
    EXPECT_GT(launches(device, "gather_density"), 10);
    EXPECT_NE(report.devices.at("rotation"), "cpu");
    EXPECT_NE(report.devices.at("density"), "cpu");
    expect_same_files("cpu", "device");
  });
}

}  // namespace
}  // namespace harker::test
