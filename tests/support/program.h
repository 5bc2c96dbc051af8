#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>

#include "harker/core/statistics.h"
#include "harker/formats/bytes/file_io.h"
#include "support/files.h"

namespace harker::test {

using Json = nlohmann::json;

inline Json repair_of(const Json& report, const std::string& code) {
  for (const Json& repair : report["repairs"]) {
    if (repair["code"] == code) return repair;
  }
  return {};
}

inline std::set<std::string> codes_of(const Json& report) {
  std::set<std::string> codes;
  for (const Json& warning : report["warnings"]) codes.insert(warning["code"].get<std::string>());
  return codes;
}

/// Runs the program in a folder of its own.
class Program : public testing::Test {
 protected:
  static constexpr const char* kSmall =
      "--cell 40,40,30,90,90,90 --pixels 400 --d-min 2.4 --photons 400 ";

  fs::path path(const std::string& name) const { return folder_ / name; }
  Outcome run(const std::string& arguments) const { return run_harker(folder_.path(), arguments); }
  Outcome succeed(const std::string& arguments) const {
    Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 0) << arguments << "\n" << outcome.err;
    return outcome;
  }
  void simulate(const std::string& options) const {
    succeed(std::string("simulate ") + kSmall + options);
  }
  Json report(const std::string& folder) const {
    return Json::parse(contents(path(folder) / "report.json"));
  }

  double correlation(const std::string& merged, const std::string& other) const {
    const auto theirs = merged_intensities(path(other));
    Correlation cc;
    for (const auto& [hkl, value] : merged_intensities(path(merged))) {
      if (theirs.contains(hkl)) cc.add(value, theirs.at(hkl));
    }
    EXPECT_GT(cc.count(), 500);
    return cc.value();
  }

 private:
  TempFolder folder_;
};

}  // namespace harker::test
