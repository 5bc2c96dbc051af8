#pragma once

#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harker/crystal/miller.h"

namespace harker::test {

namespace fs = std::filesystem;

/// A new folder that goes with the object. Its name has a space and an accent.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const fs::path& path() const { return path_; }
  fs::path operator/(const std::string& name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// A file of the public reference data: under $HARKER_DATA, or else ../shared/data.
fs::path reference_data(const std::string& name);

/// From the root of the repository.
fs::path source_file(const std::string& name);

std::string contents(const fs::path& path);
/// Replaces the file with a compressed one, whose path it returns.
fs::path gzip_file(const fs::path& path);
fs::path bzip2_file(const fs::path& path);

std::vector<std::vector<float>> mtz_rows(const fs::path& path, size_t columns);
std::map<Miller, double> merged_intensities(const fs::path& path);

struct Outcome {
  int status = 0;
  std::string out, err;
};
/// Runs the program in a folder; the arguments and the variables to set are as for a shell.
Outcome run_harker(const fs::path& folder, const std::string& arguments,
                   const std::string& environment = "");

}  // namespace harker::test

/// Skips a test whose reference data are absent, or fails it if HARKER_NEEDS_DATA is set, as in CI.
#define SKIP_WITHOUT(path)                                                                  \
  if (!std::filesystem::exists(path)) {                                                     \
    ASSERT_EQ(std::getenv("HARKER_NEEDS_DATA"), nullptr) << "no reference data " << (path); \
    GTEST_SKIP() << "needs the reference data " << (path);                                  \
  }

/// Expects an exception of this type whose message has the text.
#define EXPECT_FAULT(statement, type, text)                                             \
  try {                                                                                 \
    statement;                                                                          \
    ADD_FAILURE() << "no fault about " << (text);                                       \
  } catch (const type& fault) {                                                         \
    EXPECT_NE(std::string(fault.what()).find(text), std::string::npos) << fault.what(); \
  }
