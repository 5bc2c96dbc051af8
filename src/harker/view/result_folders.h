#pragma once

#include <filesystem>

#include "harker/report/json_values.h"

namespace harker {

/// The format_version of the server's own JSON.
inline constexpr int kViewApiVersion = 1;

/// A folder of results, and those of its subfolders that hold a report or a series. Nothing outside
/// it is reached, through any name or link. Faults are InputErrors.
class ResultFolders {
 public:
  explicit ResultFolders(const std::filesystem::path& root);

  /// The root is named ".".
  std::filesystem::path folder_of(const std::string& name) const;
  std::filesystem::path file_in(const std::filesystem::path& folder, const char* name) const;

  /// These give JSON: every series in brief, with the end of live.log; one's status.json, or as
  /// much as its report tells; and its report, which is provisional while it is being processed.
  std::string listing() const;
  std::string status(const std::filesystem::path& folder) const;
  std::string report(const std::filesystem::path& folder) const;

 private:
  bool holds(const std::filesystem::path& path) const;
  /// Null if the folder has no results.
  ReportJson status_of(const std::filesystem::path& folder) const;
  std::vector<std::string> latest_events() const;

  std::filesystem::path root_;
};

}  // namespace harker
