// The log, the output folder and the loop over sweeps, without any real step.
#include <gtest/gtest.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/pipeline/output_folder.h"
#include "harker/pipeline/results.h"
#include "harker/pipeline/warning_codes.h"
#include "support/files.h"

namespace harker::test {
namespace {

std::vector<std::string> messages_of(const Report& report) {
  std::vector<std::string> messages(report.warnings.size());
  std::ranges::transform(report.warnings, messages.begin(), &Warning::message);
  return messages;
}

Dataset empty_sweeps(size_t count) {
  Dataset dataset;
  for (size_t n = 0; n < count; ++n) {
    dataset.sweeps.push_back({{.identifier = std::to_string(n)}});
    dataset.records.push_back({n});
  }
  return dataset;
}

TEST(Log, RepeatsAreJoinedListedOrDroppedByTheirCode) {
  Log log;
  log.warn("ice_rings", "Spots.", 1);
  log.warn("ice_rings", "Others.", 0);
  log.warn("ice_rings", "Background.", 1);
  for (const char* text : {"First.", "Second."}) {
    log.warn("copies_missing", text);
    log.warn("pseudotranslation", text);
    log.note("Said once.");
  }
  Report report{.sweeps = std::vector<SweepReport>(2)};
  log.add_to(report);
  const std::vector<std::string> expected{"Sweep 2: Spots. Background.", "Sweep 1: Others.",
                                          "First.", "First.", "Second."};
  EXPECT_EQ(messages_of(report), expected);
  EXPECT_EQ(report.notes, std::vector<std::string>{"Said once."});
}

TEST(Log, ATrialThatIsGivenUpLeavesOnlyItsTime) {
  Context context({});
  context.log.time_of("spots").seconds = 1;
  Context trial = context.for_trial();
  trial.log.time_of("spots").seconds = 2;
  trial.log.repaired({"blank_frames"}, "Blank.");
  trial.log.fail({"no_lattice", "None."});
  context.log.append_times(trial.log);
  const Report report = build_report({}, context);
  EXPECT_EQ(report.seconds(), 3);
  EXPECT_TRUE(report.warnings.empty() && report.repairs.empty() && !report.failure);
}

TEST(WarningCodes, TheManualsTablesHaveTheSameCodes) {
  std::set<std::string> listed, explained;
  for (const WarningCode& entry : kWarningCodes) listed.emplace(entry.code);
  std::istringstream page(contents(source_file("docs/warnings.md")));
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| `")) continue;
    std::istringstream first_column(line.substr(0, line.find('|', 1)));
    for (std::string between, code;
         std::getline(first_column, between, '`') && std::getline(first_column, code, '`');) {
      explained.insert(code);
    }
  }
  EXPECT_EQ(listed, explained);
}

TEST(ForEachSweep, ASweepThatFailsIsLeftOutAndTheLastEndsTheJob) {
  Context context({});
  const auto fail_on = [&](Dataset dataset, const std::string& identifiers) {
    const auto step = [&](Sweep& sweep, SweepRecord& record, const Progress&) {
      record.statistics.spots = 10 + record.position;
      if (identifiers.find(sweep.experiment.identifier) == std::string::npos) return;
      throw NoResult("no_lattice", "No lattice in " + sweep.experiment.identifier + ".");
    };
    return for_each_sweep(std::move(dataset), "index", step, context);
  };
  Dataset dataset = fail_on(empty_sweeps(3), "0");
  ASSERT_EQ(dataset.sweeps.size(), 2);
  EXPECT_EQ(dataset.records[0].position, 1);
  EXPECT_FALSE(build_report({dataset}, context).failure);

  dataset = fail_on(std::move(dataset), "12");
  EXPECT_TRUE(dataset.sweeps.empty());
  const Report report = build_report({dataset}, context);
  EXPECT_EQ(report.failure.value_or(Warning()).message, "No lattice in 2.");
  const std::vector<std::string> expected{"Sweep 1: No lattice in 0.", "Sweep 2: No lattice in 1."};
  EXPECT_EQ(messages_of(report), expected);
  ASSERT_EQ(report.sweeps.size(), 3);
  for (size_t n = 0; n < 3; ++n) EXPECT_EQ(report.sweeps[n].spots, 10 + n);
}

TEST(OutputFolder, WritesNothingIfOneOfTheFilesIsAnInput) {
  const TempFolder temp;
  write_whole(temp / "given.txt", "mine");
  Context context({});
  OutputFolder folder(temp.path(), {temp / "." / "given.txt"}, {Stage::import, Stage::import},
                      true);
  const auto write = [](const fs::path& path) { write_whole(path, "new"); };
  EXPECT_FAULT(folder.write({{"a.txt", write}, {"given.txt", write}}, context), InputError,
               "would be overwritten");
  EXPECT_FALSE(fs::exists(temp / "a.txt"));

  folder.write({{"a.txt", write}, {folder.beside_inputs("given.txt"), write}}, context);
  folder.write({{"a.txt", write}}, context);
  EXPECT_FALSE(fs::exists(temp / "a.txt"));
  folder.commit();
  EXPECT_EQ(contents(temp / "a.txt"), "new");
  EXPECT_EQ(contents(temp / "given.txt"), "mine");
  EXPECT_EQ(folder.written(), (std::vector<std::string>{temp / "a.txt", "harker_given.txt"}));
}

}  // namespace
}  // namespace harker::test
